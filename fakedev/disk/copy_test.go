package disk

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/powercut/powercut/fakedev/device"
)

func TestALineOfCopiesStaysSmall(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	d := New(Config{Size: 1 << 20}, rng)
	const sectors, copies = 10, 250
	sector := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, device.SectorSize) }
	for n := range copies {
		d = d.Copy(false, rng)
		d.content.write(int64(n%sectors), sector(n))
		d.Compact()
	}
	if slabs := len(d.content.slabs); slabs > copies/2 {
		t.Errorf("%d slabs hold %d sectors", slabs, sectors)
	}
	for n := copies - sectors; n < copies; n++ {
		got := make([]byte, device.SectorSize)
		if d.content.read(int64(n%sectors), got); !bytes.Equal(got, sector(n)) {
			t.Errorf("write %d reads as %d", n, got[0])
		}
	}
}
