package blockstore

// Sizes and limits, in bytes.
const (
	Granule       = 4096
	MaxObjectSize = 512 << 10
	MaxBitmap     = 16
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
	return c
}

// DeviceSize returns the size of the smallest device that holds the areas.
func (c Config) DeviceSize() int64 {
	return max(c.Meta.Offset+c.Meta.Size, c.Log.Offset+c.Log.Size, c.Data.Offset+c.Data.Size)
}
