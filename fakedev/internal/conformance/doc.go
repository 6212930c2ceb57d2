// Package conformance holds the crash model of faultfs against Linux. It makes one short
// random sequence of calls on a kernel filesystem and on faultfs, cuts the kernel's power,
// and looks for a legal choice of faultfs's pending items that leaves the same tree.
// docs/conformance.md says how to run it.
package conformance
