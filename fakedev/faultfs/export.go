package faultfs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// Export copies the filesystem, as programs see it at one moment, into a real
// folder that is empty or does not exist yet. Holes stay holes, and links stay links:
// none is followed. On Linux it also keeps sockets, FIFOs, the extended attributes that the
// folder takes and, for root, owners. To export a crashed state, call it on the result of a crash.
func (f *FS) Export(dir string) error {
	if err := f.export(dir); err != nil {
		return fmt.Errorf("export to %s: %w", dir, err)
	}
	return nil
}

func (f *FS) export(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	present, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(present) > 0 {
		return errors.New("the folder is not empty")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	x := exporter{fs: f.Kill(), root: root, written: map[*node]string{}, buffer: bufio.NewWriterSize(nil, 64*BlockSize)}
	return errors.Join(x.writeDir(x.fs.root, "."), exportAttributes(root, ".", x.fs.root.attributes), root.Close())
}

type exporter struct {
	fs      *FS // a private copy
	root    *os.Root
	written map[*node]string
	buffer  *bufio.Writer
}

func (x *exporter) writeDir(dir *node, name string) error {
	for base, n := range x.fs.children(dir) {
		if err := x.write(n, path.Join(name, base)); err != nil {
			return err
		}
	}
	return nil
}

// write adds the owner's permissions, since a store in this process may never have set any.
func (x *exporter) write(n *node, name string) (err error) {
	if first, ok := x.written[n]; ok {
		return x.root.Link(first, name)
	}
	switch x.written[n] = name; n.mode.Type() {
	case fs.ModeDir:
		if err = x.root.Mkdir(name, n.mode.Perm()|0o700); err == nil {
			err = x.writeDir(n, name)
		}
	case fs.ModeSymlink:
		err = x.root.Symlink(n.target, name)
	case 0:
		err = x.writeFile(n, name)
	default:
		err = exportSpecial(x.root, name, n.mode)
	}
	if err != nil {
		return err
	}
	return exportAttributes(x.root, name, n.attributes)
}

func (x *exporter) writeFile(n *node, name string) error {
	file, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, n.mode.Perm()|0o600)
	if err != nil {
		return err
	}
	return errors.Join(x.writeBlocks(n, file), file.Truncate(n.size), file.Close())
}

func (x *exporter) writeBlocks(n *node, file *os.File) error {
	next := int64(-1) // where the buffer goes on
	for index, b := range n.blocks.From(0) {
		if b.data == nil {
			continue
		}
		if start := index * BlockSize; start != next {
			if err := x.buffer.Flush(); err != nil {
				return err
			}
			x.buffer.Reset(io.NewOffsetWriter(file, start))
		}
		if _, err := x.buffer.Write(b.data); err != nil {
			return err
		}
		next = index*BlockSize + int64(len(b.data))
	}
	return x.buffer.Flush()
}
