package core

import "github.com/powercut/powercut/fakedev/device"

// Sector is the size of a device sector, and of a granule of an object.
const Sector = device.SectorSize

// Area is a stretch of the device, in sectors.
type Area struct {
	Start, Len int64
}

// holds reports whether the n sectors from start lie inside the area.
func (a Area) holds(start, n int64) bool {
	return start >= a.Start && start <= a.Start+a.Len-n
}

// Geometry is a store's shape. The first sector of Meta is the superblock.
type Geometry struct {
	Format   int // of the metadata, which names the engine
	Granules int // in an object
	// Checksummed says that all data has checksums and every read verifies them.
	// Without it, only logged data has one, for recovery's sake.
	Checksummed bool
	// Span is the granules under one checksum: Granules if not Checksummed.
	Span            int
	Meta, Log, Data Area
	CompactAfter    int
}

// Blocks returns how many objects the data area holds.
func (g *Geometry) Blocks() int64 { return g.Data.Len / int64(g.Granules) }

// BlockOf returns the number of the block that a record owns.
func (g *Geometry) BlockOf(r *Record) int64 { return (r.Origin - g.Data.Start) / int64(g.Granules) }
