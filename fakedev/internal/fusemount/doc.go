// Package fusemount connects a FUSE server to the Linux kernel: by mount(2) or through
// fusermount3, and so that no mount outlives the server's process.
package fusemount
