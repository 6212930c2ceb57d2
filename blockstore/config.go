package blockstore

import (
	"cmp"
	"fmt"

	"github.com/powercut/powercut/blockstore/internal/core"
	"github.com/powercut/powercut/blockstore/internal/heap"
	"github.com/powercut/powercut/blockstore/internal/journal"
)

// Sizes and limits, in bytes.
const (
	Granule       = core.Sector                // 4 KiB
	MaxObjectSize = core.MaxGranules * Granule // 512 KiB
	MaxBitmap     = core.MaxBitmap             // 16
)

// Engine chooses how a store keeps its metadata.
type Engine uint8

// The engines.
const (
	Journal Engine = iota + 1
	Heap
)

// Area is a stretch of the device, in bytes, aligned to [Granule].
type Area struct {
	Offset, Size int64
}

// Config describes a store. All but CompactAfter must stay the same from one
// opening of a disk to the next.
type Config struct {
	Engine Engine
	// ChecksumBlock is the bytes of data under one checksum: a multiple of
	// [Granule], or 0 for none.
	ChecksumBlock int
	// ObjectSize is a multiple of [Granule], up to [MaxObjectSize].
	ObjectSize int
	// Log is the journal, or the heap engine's buffer area.
	Meta, Log, Data Area
	// CompactAfter is how many stable changes gather before background work
	// starts, if nothing runs out of room first. 0 means 16.
	CompactAfter int
}

// DefaultConfig returns the journal engine, without checksums, for 128 KiB
// objects on a 256 MiB device: metadata at 0, the log at 16 MiB and data at 32 MiB.
func DefaultConfig() Config {
	return Config{
		Engine:     Journal,
		ObjectSize: 128 << 10,
		Meta:       Area{0, 16 << 20},
		Log:        Area{16 << 20, 16 << 20},
		Data:       Area{32 << 20, 224 << 20},
	}
}

// Layout returns c with its areas packed for that many objects of c.ObjectSize,
// whatever the engine and checksum block. It raises logSize and spareBlocks to
// the least that work, so that a client that keeps to the count never sees ENOSPC.
func (c Config) Layout(objects int, logSize int64, spareBlocks int) Config {
	blocks := int64(max(objects, 1) + max(spareBlocks, 1))
	c.Data.Size = blocks * int64(c.ObjectSize)
	g := c.geometry()
	g.Checksummed, g.Span = true, 1 // the largest records
	logSectors := max((logSize+Granule-1)/Granule, journal.MinLog(&g), heap.MinLog(&g))
	metaSectors := max(journal.MinMeta(&g), heap.MinMeta(&g, logSectors/4))

	c.Meta = Area{0, metaSectors * Granule}
	c.Log = Area{c.Meta.Size, logSectors * Granule}
	c.Data.Offset = c.Log.Offset + c.Log.Size
	return c
}

// DeviceSize returns the size of the smallest device that holds the areas.
func (c Config) DeviceSize() int64 {
	return max(c.Meta.Offset+c.Meta.Size, c.Log.Offset+c.Log.Size, c.Data.Offset+c.Data.Size)
}

func (a Area) sectors() core.Area { return core.Area{Start: a.Offset / Granule, Len: a.Size / Granule} }

func (a Area) overlaps(b Area) bool { return a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size }

func (c Config) geometry() core.Geometry {
	g := core.Geometry{
		Format:       journal.Format,
		Granules:     max(c.ObjectSize/Granule, 1),
		Checksummed:  c.ChecksumBlock > 0,
		Meta:         c.Meta.sectors(),
		Log:          c.Log.sectors(),
		Data:         c.Data.sectors(),
		CompactAfter: cmp.Or(c.CompactAfter, 16),
	}
	g.Span = min(cmp.Or(c.ChecksumBlock/Granule, g.Granules), g.Granules)
	if c.Engine == Heap {
		g.Format = heap.Format
	}
	return g
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", EINVAL, fmt.Sprintf(format, args...))
}

// check returns the first thing that is wrong with c on a device of that size.
func (c Config) check(deviceSize int64) error {
	switch {
	case c.Engine != Journal && c.Engine != Heap:
		return invalidf("unknown engine %d", c.Engine)
	case c.ObjectSize <= 0 || c.ObjectSize > MaxObjectSize || c.ObjectSize%Granule != 0:
		return invalidf("the object size, %d, is not a multiple of %d up to %d", c.ObjectSize, Granule, MaxObjectSize)
	case c.ChecksumBlock < 0 || c.ChecksumBlock%Granule != 0:
		return invalidf("the checksum block, %d, is not a multiple of %d", c.ChecksumBlock, Granule)
	case c.CompactAfter < 0:
		return invalidf("CompactAfter is negative")
	}
	g := c.geometry()
	minMeta, minLog := journal.MinMeta(&g), journal.MinLog(&g)
	if c.Engine == Heap {
		minMeta, minLog = heap.MinMeta(&g, 1), heap.MinLog(&g)
	}
	if err := cmp.Or(
		c.Data.check("data", int64(g.Granules), deviceSize),
		c.Log.check("log", minLog, deviceSize),
		c.Meta.check("metadata", minMeta, deviceSize),
	); err != nil {
		return err
	}
	if c.Meta.overlaps(c.Log) || c.Meta.overlaps(c.Data) || c.Log.overlaps(c.Data) {
		return invalidf("the areas overlap")
	}
	return nil
}

func (a Area) check(name string, minSectors, deviceSize int64) error {
	switch {
	case a.Offset%Granule != 0 || a.Size%Granule != 0:
		return invalidf("the %s area is not aligned to %d bytes", name, Granule)
	case a.Size < minSectors*Granule:
		return invalidf("the %s area has %d bytes, and needs %d", name, a.Size, minSectors*Granule)
	case a.Offset < 0 || a.Offset > deviceSize-a.Size:
		return invalidf("the %s area lies outside the device's %d bytes", name, deviceSize)
	}
	return nil
}
