// Package peers holds only benchmarks. They run the fault filesystem beside
// Pebble's crashable MemFS, on the same work:
//
//	go test -run '^$' -bench . ./peers
package peers
