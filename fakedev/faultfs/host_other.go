//go:build !linux

package faultfs

import (
	"errors"
	"io/fs"
	"os"
)

func examine(*os.Root, string, fs.FileInfo) (hostFacts, error) { return hostFacts{rare: usual}, nil }
func exportSpecial(*os.Root, string, fs.FileMode) error        { return errors.ErrUnsupported }
func exportAttributes(*os.Root, string, attributes) error      { return nil }
