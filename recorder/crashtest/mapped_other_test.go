//go:build !linux

package crashtest_test

func serveOnLinux(string) { panic("programs run only on Linux") }
