package core

import "encoding/binary"

// Kind says what a [Record] does to its object.
type Kind uint8

// The kinds of record. The first four own a block or a piece of the log.
const (
	Base     Kind = iota + 1 // a block that compaction left; replaces all records up to its LSN
	Big                      // a write to a fresh block
	Intent                   // a write of one granule in place; replaces the record under it
	Small                    // a write whose data lies in the log area
	Delete                   // the end of one life of the object
	Commit                   // stabilizes the versions with LSNs up to Limit
	Rollback                 // drops the versions with LSNs from Limit on
)

// OwnsBlock reports whether a record of this kind holds a whole version.
func (k Kind) OwnsBlock() bool { return k == Base || k == Big || k == Intent }

// HasData reports whether a record of this kind has a [Layer].
func (k Kind) HasData() bool { return k.OwnsBlock() || k == Small }

// Layer says where some granules of an object lie.
type Layer struct {
	Origin int64 // the sector at which granule 0 lies, or would lie
	Mask   Mask
	// Sums has a checksum for each checksum block from firstSum on. Its elements
	// never change, because reads in flight share them.
	Sums     []uint32
	firstSum int
}

// Record is one step in an object's history, in memory and on the disk.
type Record struct {
	Kind   Kind
	Stable bool
	// Released says that the record has left its chain and no read needs it. It
	// is not stored.
	Released bool

	Object uint64
	LSN    uint64 // orders the records of one object
	Link   uint64 // heap engine: the LSN of the object's previous record
	Limit  uint64 // Commit and Rollback

	Version uint64
	Bitmap  string
	Layer
	Probe int // Intent: the granule that it overwrites
	// ProbeSum is the checksum of the bytes that an Intent puts there.
	ProbeSum uint32
}

// The encoding is little-endian. A record without data ends after the first row.
//
//	kind:1 stable:1 object:8 lsn:8 link:8 limit-or-version:8
//	origin:8 mask:16 probe:1 probeSum:4 bitmapLen:1 bitmap:16 sums:4 each
const (
	// MarkSize is the encoded size of a record without data.
	MarkSize = 34
	// MaxBitmap is the longest external bitmap, in bytes.
	MaxBitmap = MaxGranules / 8

	layerSize = 30 + MaxBitmap
)

var le = binary.LittleEndian

// Size returns the length of r's encoding.
func (g *Geometry) Size(r *Record) int {
	if !r.Kind.HasData() {
		return MarkSize
	}
	_, n := g.sumRange(r)
	return MarkSize + layerSize + 4*n
}

// BaseSize returns the encoded size of any record that owns a block.
func (g *Geometry) BaseSize() int { return g.Size(&Record{Kind: Base}) }

// MaxSize returns a bound on the encoded size of every record.
func (g *Geometry) MaxSize() int { return g.BaseSize() + 4 }

// Encode appends r's encoding to b.
func (r *Record) Encode(b []byte) []byte {
	var stable byte
	if r.Stable {
		stable = 1
	}
	b = append(b, byte(r.Kind), stable)
	b = le.AppendUint64(b, r.Object)
	b = le.AppendUint64(b, r.LSN)
	b = le.AppendUint64(b, r.Link)
	if !r.Kind.HasData() {
		return le.AppendUint64(b, r.Limit)
	}
	b = le.AppendUint64(b, r.Version)
	b = le.AppendUint64(b, uint64(r.Origin))
	b = le.AppendUint64(b, r.Mask.lo)
	b = le.AppendUint64(b, r.Mask.hi)
	b = le.AppendUint32(append(b, byte(r.Probe)), r.ProbeSum)
	var bitmap [MaxBitmap]byte
	b = append(b, byte(copy(bitmap[:], r.Bitmap)))
	b = append(b, bitmap[:]...)
	for _, sum := range r.Sums {
		b = le.AppendUint32(b, sum)
	}
	return b
}

// Decode reads the record at the start of b, and returns the bytes after it.
// What it accepts points nowhere outside its own area of the disk.
func (g *Geometry) Decode(b []byte) (r *Record, rest []byte, err error) {
	if len(b) < MarkSize || Kind(b[0]) < Base || Kind(b[0]) > Rollback {
		return nil, nil, Damagedf("a record is cut short or of an unknown kind")
	}
	r = &Record{Kind: Kind(b[0]), Stable: b[1] != 0, Object: le.Uint64(b[2:]), LSN: le.Uint64(b[10:]), Link: le.Uint64(b[18:])}
	if !r.Kind.HasData() {
		r.Limit = le.Uint64(b[26:])
		return r, b[MarkSize:], nil
	}
	r.Version = le.Uint64(b[26:])
	rest, ok := g.decodeLayer(r, b[MarkSize:])
	if !ok {
		return nil, nil, Damagedf("record %d of object %d is malformed", r.LSN, r.Object)
	}
	return r, rest, nil
}

func (g *Geometry) decodeLayer(r *Record, b []byte) (rest []byte, ok bool) {
	if len(b) < layerSize || b[29] > MaxBitmap {
		return nil, false
	}
	r.Origin = int64(le.Uint64(b))
	r.Mask = Mask{le.Uint64(b[8:]), le.Uint64(b[16:])}
	r.Probe, r.ProbeSum = int(b[24]), le.Uint32(b[25:])
	r.Bitmap = string(b[30 : 30+b[29]])
	b = b[layerSize:]
	if !g.inBounds(r) {
		return nil, false
	}
	first, n := g.sumRange(r)
	if len(b) < 4*n {
		return nil, false
	}
	r.Sums, r.firstSum = make([]uint32, n), first
	for i := range r.Sums {
		r.Sums[i] = le.Uint32(b[4*i:])
	}
	return b[4*n:], true
}

func (g *Geometry) inBounds(r *Record) bool {
	first, end := r.Mask.First(), r.Mask.End()
	if end > g.Granules || r.Probe >= g.Granules {
		return false
	}
	if r.Kind == Small {
		return first < end && r.Mask == Range(first, end) && g.Log.holds(r.Origin+int64(first), int64(end-first))
	}
	size := int64(g.Granules)
	return g.Data.holds(r.Origin, size) && (r.Origin-g.Data.Start)%size == 0
}

// Extent returns the sectors that hold a Small's data.
func (r *Record) Extent() Area {
	return Area{r.Origin + int64(r.Mask.First()), int64(r.Mask.Count())}
}

// Place says that a Small's data starts at the sector.
func (r *Record) Place(sector int64) { r.Origin = sector - int64(r.Mask.First()) }
