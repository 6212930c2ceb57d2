package core

import (
	"bytes"
	"fmt"
)

// Superblock is an engine's own part of the first metadata sector:
//
//	crc:4 magic:8 geometry:8x10 superblock:8x6
type Superblock struct {
	// Fsynced is an LSN up to which every record is durable, with its data.
	Fsynced uint64
	// Extent is how many sectors of metadata, after this one, may be in use.
	Extent uint64

	// The journal's: the count of its openings, and where replay starts.
	Epoch, StartSector, StartLSN, StartCRC uint64
}

const magic = "powercut"

func (s *Superblock) fields() [6]*uint64 {
	return [...]*uint64{&s.Fsynced, &s.Extent, &s.Epoch, &s.StartSector, &s.StartLSN, &s.StartCRC}
}

// appendIdentity appends the part of a superblock that never changes.
func (g *Geometry) appendIdentity(b []byte) []byte {
	var checksummed int64
	if g.Checksummed {
		checksummed = 1
	}
	b = append(b, magic...)
	for _, n := range [...]int64{
		int64(g.Format), int64(g.Granules), checksummed, int64(g.Span),
		g.Meta.Start, g.Meta.Len, g.Log.Start, g.Log.Len, g.Data.Start, g.Data.Len,
	} {
		b = le.AppendUint64(b, uint64(n))
	}
	return b
}

// SaveSuperblock makes super durable. It is one sector, so it lands whole or
// not at all, and an outage in the first format leaves a blank disk.
func (s *State) SaveSuperblock(super Superblock, done func()) {
	s.Disk.WriteSector(s.Meta.Start, func(b []byte) []byte {
		b = s.appendIdentity(le.AppendUint32(b, 0))
		for _, field := range super.fields() {
			b = le.AppendUint64(b, *field)
		}
		Seal(b)
		return b
	}, func() { s.Disk.Fsync(done) })
}

func (g *Geometry) decodeSuperblock(b []byte) (super Superblock, err error) {
	identity, fields := g.appendIdentity(nil), super.fields()
	switch b = b[:4+len(identity)+8*len(fields)]; {
	case !bytes.HasPrefix(b[4:], []byte(magic)):
		return super, Damagedf("sector %d is neither blank nor a superblock", g.Meta.Start)
	case !Sealed(b):
		return super, Damagedf("the superblock does not match its checksum")
	case !bytes.HasPrefix(b[4:], identity):
		return super, fmt.Errorf("engine, object size, checksum block or areas: %w", ErrMismatch)
	}
	for i, field := range fields {
		*field = le.Uint64(b[4+len(identity)+8*i:])
	}
	if super.Extent >= uint64(g.Meta.Len) || super.StartSector >= uint64(g.Log.Len) {
		return super, Damagedf("the superblock points outside its areas")
	}
	return super, nil
}

var zeros [Sector]byte

// Blank reports whether b, of at most a sector, is all zeros.
func Blank(b []byte) bool { return bytes.Equal(b, zeros[:len(b)]) }
