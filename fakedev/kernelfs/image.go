package kernelfs

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/pending"
)

// DefaultSize is a size at which mkfs lays a filesystem out as on a real disk. Only
// what is written takes memory.
const DefaultSize = 4 << 30

// Image is what a disk holds while its power is off. It never changes, and is safe for
// concurrent use.
type Image struct {
	fs    Type
	mu    sync.Mutex // copying the media marks its memory as shared
	media *disk.Disk
}

type layout struct {
	fs   Type
	size int64
}

var formatted = struct {
	sync.Mutex
	images map[layout]*Image
}{images: map[layout]*Image{}}

// Format returns an empty filesystem of size bytes, without even a lost+found. It runs
// mkfs once in a process for each type and size.
func Format(t Type, size int64) (*Image, error) {
	formatted.Lock()
	defer formatted.Unlock()
	if image := formatted.images[layout{t, size}]; image != nil {
		return image, nil
	}
	if err := Available(t); err != nil {
		return nil, err
	}
	image, err := format(t, size)
	if err != nil {
		return nil, fmt.Errorf("making %s of %d bytes: %w", t, size, err)
	}
	formatted.images[layout{t, size}] = image
	return image, nil
}

// Snapshot is a disk at one moment. Its items are the sectors that were not durable:
// those of the cached writes, then those of the held ones. It stays good whatever the disk
// does next, and is not safe for concurrent use.
type Snapshot struct {
	pending.List[disk.Item]
	fs     Type
	frozen *disk.Pending
}

// Draw returns a random legal choice. It ignores cut.Scatter, which the snapshot has settled.
func (s *Snapshot) Draw(cut disk.Cut, rng *rand.Rand) pending.Choice { return s.frozen.Draw(cut, rng) }

// Apply returns the image after a power cut that landed the chosen items, and what the
// cut took. It refuses an illegal choice.
func (s *Snapshot) Apply(choice pending.Choice) (*Image, []disk.Loss, error) {
	media, lost, err := s.frozen.Apply(choice, nil)
	if err != nil {
		return nil, nil, err
	}
	media.Compact()
	return &Image{fs: s.fs, media: media}, lost, nil
}

// Whole returns the image in which every item has landed.
func (s *Snapshot) Whole() *Image {
	all := make(pending.Choice, len(s.Items))
	for i := range all {
		all[i] = true
	}
	image, _, _ := s.Apply(all) // to land everything is always legal
	return image
}
