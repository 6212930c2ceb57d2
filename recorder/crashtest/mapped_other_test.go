//go:build !linux

package crashtest_test

func serveMapped() { panic("programs run only on Linux") }
