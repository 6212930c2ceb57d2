package faultfs

import (
	"io"
	"io/fs"
	"os"
)

// FS returns a read-only [fs.FS] that shows f as programs see it, unsynced
// changes included. Rules and hooks see its calls.
func (f *FS) FS() fs.FS { return view{f} }

type view struct{ fs *FS }

func (v view) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, pathError("open", name, fs.ErrInvalid)
	}
	file, err := v.fs.Root().OpenAt(name, os.O_RDONLY, 0, Owner{})
	if err != nil {
		return nil, err
	}
	if file.node.dir != nil {
		return &openDir{File: file}, nil
	}
	return file, nil
}

// openDir lists a directory as it was at the first ReadDir.
type openDir struct {
	*File
	unread []fs.DirEntry
}

func (d *openDir) ReadDir(limit int) (entries []fs.DirEntry, err error) {
	if d.unread == nil {
		if d.unread, err = d.Node().ReadDir(); err != nil {
			return nil, err
		}
	}
	count := len(d.unread)
	if limit > 0 {
		if count = min(count, limit); count == 0 {
			return nil, io.EOF
		}
	}
	entries, d.unread = d.unread[:count:count], d.unread[count:]
	return entries, nil
}
