package faultfs

import (
	"io/fs"
	"time"
)

// Inode is what the Sys method of a [fs.FileInfo] returns.
type Inode struct {
	// Number is 1 for the root. It is never used again, and survives a crash.
	Number int64
	// Links counts the names that lead here.
	Links int
	// Blocks is the space taken, in units of [BlockSize].
	Blocks int64
	Owner
}

type fileInfo struct {
	name                          string
	number, size, blocks, modTime int64
	mode                          fs.FileMode
	links                         int32
	*rare
}

func (n *node) info(name string) fs.FileInfo {
	return &fileInfo{name, n.number, n.size + int64(len(n.target)), n.space, n.modTime, n.mode, n.links, n.rare}
}

func (i *fileInfo) Name() string       { return i.name }
func (i *fileInfo) Size() int64        { return i.size }
func (i *fileInfo) Mode() fs.FileMode  { return i.mode }
func (i *fileInfo) ModTime() time.Time { return time.Unix(0, i.modTime) }
func (i *fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i *fileInfo) Sys() any           { return Inode{i.number, int(i.links), i.blocks, i.owner} }

type dirEntry struct {
	name string
	at   Node
}

func (e *dirEntry) Name() string { return e.name }
func (e *dirEntry) IsDir() bool  { return e.at.node.dir != nil }

func (e *dirEntry) Type() fs.FileMode {
	e.at.fs.mu.Lock()
	defer e.at.fs.mu.Unlock()
	return e.at.node.mode.Type()
}

func (e *dirEntry) Info() (fs.FileInfo, error) {
	e.at.fs.mu.Lock()
	defer e.at.fs.mu.Unlock()
	return e.at.node.info(e.name), nil
}
