//go:build !linux

package program

import "errors"

func newNamespace() (*namespace, error) { return nil, errors.ErrUnsupported }
