package kernelfs

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/powercut/powercut/fakedev/device"
)

// The kernel takes two btrfs devices with one ID for parts of one filesystem. So each
// disk shows an ID of its own in the superblock. The other blocks keep the one from
// mkfs, which the superblock then names as its "metadata UUID", as after btrfstune -m.
const (
	superblockAt = 64 << 10 // on the disk; the others are within the superblock

	idAt           = 0x20 // the checksum comes first, and covers from here on
	featuresAt     = 0xbc
	metadataUUIDAt = 0x23b

	hasMetadataUUID = 1 << 10
)

type btrfsID [16]byte

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// stamp puts the ID in the superblock, if that is among the bytes read at offset.
func (id *btrfsID) stamp(read []byte, offset int64) {
	if offset > superblockAt || offset+int64(len(read)) <= superblockAt {
		return
	}
	super := read[superblockAt-offset:][:device.SectorSize]
	if features := binary.LittleEndian.Uint64(super[featuresAt:]); features&hasMetadataUUID == 0 {
		binary.LittleEndian.PutUint64(super[featuresAt:], features|hasMetadataUUID)
		copy(super[metadataUUIDAt:], super[idAt:][:len(id)])
	}
	copy(super[idAt:], id[:])
	binary.LittleEndian.PutUint32(super, crc32.Checksum(super[idAt:], castagnoli))
}
