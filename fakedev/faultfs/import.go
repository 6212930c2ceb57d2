package faultfs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// Import copies what a real folder holds into the root, and then makes everything durable.
// It keeps modes, modification times and symbolic links, which it never follows; and on
// Linux also owners, hard links, holes and extended attributes. Rules and hooks do not see it.
func (f *FS) Import(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("import: %w", err)
	}
	defer root.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	m := importer{fs: f, root: root, linked: map[hostFile]*node{}}
	if err := m.read(nil, "."); err != nil {
		return fmt.Errorf("import from %s: %w", dir, err)
	}
	defer func(lying bool) { f.lyingSync = lying }(f.lyingSync)
	f.lyingSync = false
	f.syncAll()
	return nil
}

type importer struct {
	fs     *FS
	root   *os.Root
	linked map[hostFile]*node
}

// hostFile identifies a real file that has several names. The zero value is any other.
type hostFile struct{ device, number uint64 }

// hostFacts is what only some systems tell of a file.
type hostFacts struct {
	id     hostFile
	sparse bool
	*rare
}

// read copies one entry into dir, or with nil the folder itself.
func (m *importer) read(dir *node, name string) error {
	info, err := m.root.Lstat(name)
	if err != nil {
		return err
	}
	if info.Mode()&(fs.ModeDevice|fs.ModeIrregular) != 0 {
		return fmt.Errorf("%s is a device", name)
	}
	facts, err := examine(m.root, name, info)
	a, n := attributes{info.Mode(), facts.rare}, m.fs.root
	if err == nil && a.isLink() {
		a.edit().target, err = m.root.Readlink(name)
	}
	switch first := m.linked[facts.id]; {
	case err != nil:
	case first != nil:
		return pathError("link", name, m.fs.link(first, dir, path.Base(name)))
	case dir == nil:
		m.fs.setAttributes(n, a)
	default:
		n, err = m.fs.make(dir, path.Base(name), a)
	}
	switch {
	case err != nil:
		return pathError("copy", name, err)
	case info.IsDir():
		err = m.readDir(n, name)
	case info.Mode().IsRegular():
		err = m.readFile(n, name, facts.sparse)
	}
	if n.modTime = info.ModTime().UnixNano(); facts.id != (hostFile{}) {
		m.linked[facts.id] = n
	}
	m.fs.disk.edit(n).modTime = n.modTime
	return err
}

func (m *importer) readDir(dir *node, name string) error {
	file, err := m.root.Open(name)
	if err != nil {
		return err
	}
	names, err := file.Readdirnames(0)
	err = errors.Join(err, file.Close())
	slices.Sort(names)
	for i := 0; i < len(names) && err == nil; i++ {
		err = m.read(dir, path.Join(name, names[i]))
	}
	return err
}

var zeros [BlockSize]byte

func (m *importer) readFile(n *node, name string, sparse bool) error {
	file, err := m.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for r, buffer := bufio.NewReaderSize(file, 16*BlockSize), make([]byte, BlockSize); ; {
		count, err := io.ReadFull(r, buffer)
		data, off := buffer[:count], n.size
		if bytes.Equal(data, zeros[:count]) {
			data = data[:min(count, 1)] // the rest of a block reads as zeros, and takes no memory
		}
		if len(data) > 1 || len(data) == 1 && (data[0] != 0 || !sparse) {
			if !m.fs.fits(1) {
				return pathError("copy", name, syscall.ENOSPC)
			}
			m.fs.charge(n, 1)
			n.set(off/BlockSize, slices.Clone(data))
		}
		if n.size += int64(count); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
	}
	n.content = n.borrow()
	m.fs.disk.editContent(n, func(synced *content) { *synced = n.borrow() })
	return nil
}
