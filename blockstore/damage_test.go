package blockstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"
)

// populate leaves every kind of record on the disk, all of it known to be durable.
func (r *rig) populate() {
	r.must(writeStable(0, 1, 0, "aaaaaa"), writeStable(0, 2, 1, "bb"), writeStable(1, 1, 2, "c"), writeStable(2, 1, 0, "d"))
	r.drain() // four stable changes start a round
	r.must(writeStable(0, 3, 7, "e"), write(1, 2, 3, "ff"), write(1, 3, 0, "gggggggg"), rollback(1, 2), remove(2))
	r.must(syncAll)
	r.cutPower()
}

func TestADamagedDiskIsRefused(t *testing.T) {
	for name, damage := range map[string]func(meta []byte){
		"a flipped bit in the superblock": func(meta []byte) { meta[100] ^= 1 },
		"a lost superblock":               func(meta []byte) { clear(meta[:Granule]) },
		"somebody else's data":            func(meta []byte) { copy(meta, "a filesystem lives here") },
		"a flipped bit in a record":       func(meta []byte) { meta[Granule+30] ^= 1 },
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(r *rig) {
				r.populate()
				r.edit(r.Meta, damage)
				if err := r.tryOpen(); !errors.Is(err, EUCLEAN) {
					r.Errorf("open: %v, want EUCLEAN", err)
				}
			})
		})
	}
}

func TestALostJournalIsRefused(t *testing.T) {
	r := newRig(t, setups()[0], 1).open()
	r.must(writeStable(0, 1, 0, "a"))
	r.cutPower()
	r.edit(r.Config.Log, func(log []byte) { clear(log) })
	if err := r.tryOpen(); !errors.Is(err, EUCLEAN) {
		t.Errorf("open: %v, want EUCLEAN", err)
	}
}

func TestAnotherConfigurationIsRefusedAndHarmsNothing(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.populate()
		before, right := r.snapshot(), r.Config
		for _, change := range []func(){
			func() { r.Engine = Journal + Heap - r.Engine },
			func() { r.ChecksumBlock += Granule },
			func() { r.Config.Log.Size -= Granule },
		} {
			r.disk.Kill()
			change()
			if err := r.tryOpen(); !errors.Is(err, EINVAL) {
				r.Errorf("open: %v, want EINVAL", err)
			}
			r.Config = right
		}
		if after := r.open().snapshot(); after != before {
			r.Errorf("got %s, want %s", after, before)
		}
	})
}

func TestChecksumsCatchRottenData(t *testing.T) {
	for _, letter := range []byte("af") { // one is in a block and one in the log
		eachStore(t, func(r *rig) {
			if r.ChecksumBlock == 0 {
				return
			}
			r.must(writeStable(0, 1, 0, "a"), writeStable(0, 2, 5, "ff"))
			r.must(syncAll)
			r.cutPower()
			r.edit(Area{Size: r.DeviceSize()}, func(image []byte) {
				image[bytes.Index(image, bytes.Repeat([]byte{letter}, Granule))+9]++
			})
			r.open().expectView(0, "EDOM")
		})
	}
}

func TestCompactionDoesNotBlessRottenData(t *testing.T) {
	eachStore(t, func(r *rig) {
		if r.ChecksumBlock == 0 {
			return
		}
		r.must(writeStable(0, 1, 0, "a"), writeStable(0, 2, 1, "bb"))
		r.must(syncAll)
		r.cutPower()
		r.edit(r.Data, func(data []byte) { data[9]++ })
		r.open().must(writeStable(1, 1, 0, "c"), writeStable(2, 1, 0, "d"))
		if r.drain(); r.stopped == nil {
			r.expectView(0, "EDOM")
		} else if !errors.Is(r.stopped, EDOM) {
			r.Errorf("the store stopped with %v", r.stopped)
		}
	})
}

// reseal mends the CRC of a superblock, a heap page, a journal entry or a sector
// of journal slots, so that damage gets past it.
func reseal(s setup, sector int64, b []byte) {
	seal := func(b []byte) {
		binary.LittleEndian.PutUint32(b, crc32.Checksum(b[4:], crc32.MakeTable(crc32.Castagnoli)))
	}
	switch length := binary.LittleEndian.Uint32(b[4:]); {
	case sector == 0:
		seal(b[:140])
	case s.Engine == Journal && sector*Granule < s.Meta.Size:
		size := 84
		if s.ChecksumBlock > 0 {
			size += 4 * s.ObjectSize / s.ChecksumBlock
		}
		for ; len(b) >= size; b = b[size:] {
			if b[4] != 0 {
				seal(b[:size])
			}
		}
	case length >= 4 && length <= Granule:
		seal(b[:length])
	}
}

// FuzzRecovery damages a populated disk. The store must refuse it or serve it,
// and never panic, hang or misuse the device. Each four bytes of edits are a
// sector, whose top bit leaves its CRC broken, an offset and a value.
func FuzzRecovery(f *testing.F) {
	all := setups()
	for i := range all {
		for offset := byte(4); offset < 140; offset += 16 {
			f.Add(uint8(i), []byte{offset % 12, offset + byte(i), 0, 1})
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		s := all[int(which)%len(all)]
		s.Config = s.Layout(3, 24*Granule, 1)
		r := newRig(t, s, 1).open()
		r.populate()
		r.edit(Area{Size: s.Data.Offset}, func(image []byte) {
			sectors := metadataSectors(image)
			for rest := edits; len(rest) >= 4; rest = rest[4:] {
				sector := sectors[int(rest[0]&0x7f)%len(sectors)]
				b := image[sector*Granule:][:Granule]
				inUse := len(bytes.TrimRight(b, "\x00"))
				b[int(binary.LittleEndian.Uint16(rest[1:]))%min(inUse+32, Granule)] = rest[3]
				if rest[0] < 0x80 {
					reseal(s, sector, b)
				}
			}
		})
		for range 2 {
			if r.tryOpen() != nil {
				return
			}
			r.useEverything()
			r.disk.Kill()
		}
	})
}

// metadataSectors lists the sectors that are neither blank nor a written granule.
func metadataSectors(image []byte) (sectors []int64) {
	for sector := range int64(len(image) / Granule) {
		if b := image[sector*Granule:][:Granule]; !bytes.Equal(b[1:], b[:Granule-1]) {
			sectors = append(sectors, sector)
		}
	}
	return sectors
}

// useEverything sends each object through every operation, whatever the answers.
func (r *rig) useEverything() {
	for _, v := range r.do(Op{Kind: List}).Unstable {
		r.do(stabilize(v.Object, v.Version))
	}
	for object := range uint64(3) {
		version := r.do(read(object, 0, granules)).Version
		for _, op := range []Op{
			writeStable(object, version+1, 1, "h"), write(object, version+2, 2, "iiiii"), rollback(object, version+1),
			writeStable(object, version+2, 0, strings.Repeat("j", granules)), remove(object), write(object, 1, 0, "k"),
		} {
			r.do(op)
		}
	}
	r.drain()
}
