package journal

import (
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// slotTable mirrors the slots that may be in use. Block n has slot n, which is
// zeros or a CRC and a Base record. No slot straddles a sector.
//
// A block is freed only once its slot is durably clear, so a slot on the disk
// always owns its block.
type slotTable struct {
	*core.State
	image []byte  // whole sectors, from the one after the superblock
	dirty []int64 // those that differ from the disk
}

func slotSize(g *core.Geometry) int64       { return 4 + int64(g.BaseSize()) }
func slotsPerSector(g *core.Geometry) int64 { return core.Sector / slotSize(g) }

func slotSectors(g *core.Geometry, blocks int64) int64 {
	return (blocks + slotsPerSector(g) - 1) / slotsPerSector(g)
}

// extent returns how many sectors the table mirrors.
func (t *slotTable) extent() int64 { return int64(len(t.image)) / core.Sector }

// grow makes the table mirror at least that many sectors, the new ones blank.
func (t *slotTable) grow(sectors int64) {
	if more := sectors - t.extent(); more > 0 {
		t.image = append(t.image, make([]byte, more*core.Sector)...)
	}
}

// cover grows the table to hold the slot of r's block.
func (t *slotTable) cover(r *core.Record) { t.grow(slotSectors(&t.Geometry, t.BlockOf(r)+1)) }

func (t *slotTable) slot(block int64) (sector int64, slot []byte) {
	size, per := slotSize(&t.Geometry), slotsPerSector(&t.Geometry)
	sector = block / per
	return sector, t.image[sector*core.Sector+block%per*size:][:size]
}

// edit returns the slot of r's block, which the next write will store.
func (t *slotTable) edit(r *core.Record) []byte {
	t.cover(r)
	sector, slot := t.slot(t.BlockOf(r))
	if !slices.Contains(t.dirty, sector) {
		t.dirty = append(t.dirty, sector)
	}
	return slot
}

func (t *slotTable) set(base *core.Record) {
	slot := t.edit(base)
	base.Encode(slot[:4])
	core.Seal(slot)
}

func (t *slotTable) unset(base *core.Record) { clear(t.edit(base)) }

// write stores the edited sectors. Nothing edits the table until done runs.
func (t *slotTable) write(done func()) {
	var written core.Join
	for _, sector := range t.dirty {
		t.Disk.Write(t.Meta.Start+1+sector, t.image[sector*core.Sector:][:core.Sector], written.Add())
	}
	t.dirty = t.dirty[:0]
	written.Then(done)
}

// load reads the mirrored sectors.
func (t *slotTable) load(done func()) {
	if len(t.image) == 0 {
		done()
		return
	}
	t.Disk.Load(t.Meta.Start+1, t.image, done)
}

// bases decodes the slots that are in use.
func (t *slotTable) bases() ([]*core.Record, error) {
	var bases []*core.Record
	for block := range t.extent() * slotsPerSector(&t.Geometry) {
		_, slot := t.slot(block)
		if core.Blank(slot) {
			continue
		}
		if !core.Sealed(slot) {
			return nil, core.Damagedf("slot %d does not match its checksum", block)
		}
		base, _, err := t.Decode(slot[4:])
		if err != nil {
			return nil, err
		}
		if base.Kind != core.Base || t.BlockOf(base) != block {
			return nil, core.Damagedf("slot %d describes another block", block)
		}
		bases = append(bases, base)
	}
	return bases, nil
}
