package disk_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/disk"
	"github.com/powercut/powercut/fakedev/pending"
)

func TestLegalChoices(t *testing.T) {
	const subsets = "... ..a .a. .aa a.. a.a aa. aaa"
	for _, tc := range []struct {
		cached, scatter bool
		want            string
	}{{false, false, "... a.. aa. aaa"}, {true, false, "... aaa"}, {false, true, subsets}, {true, true, subsets}} {
		b := newBench(t, 1, disk.Config{VolatileCache: true})
		if b.write(0, "aaa"); tc.cached {
			b.drain()
		}
		p := b.Pending(tc.scatter)
		var got []string
		for bits := range 8 {
			if next, _, err := p.Apply(pending.Choice{bits&4 != 0, bits&2 != 0, bits&1 != 0}, prng(0)); err == nil {
				got = append(got, bench{next, t}.read(3))
			}
		}
		if got := strings.Join(got, " "); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func prng(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

const busySectors = 12

// busy returns a disk with durable, cached and unfinished writes, and those that are
// not durable, oldest first. Each writes the letter of its number; "o" is durable.
func busy(t *testing.T, seed uint64, dice *rand.Rand) (b bench, writes []disk.Request) {
	b = bench{disk.New(disk.Config{Size: 1 << 20, VolatileCache: true}, dice), t}
	b.write(0, strings.Repeat("o", busySectors))
	b.drain()
	b.submit(device.Fsync, 0, nil)
	rng := prng(seed)
	for range 1 + rng.IntN(4) {
		b.drain()
		for at := rng.Int64N(4); at < busySectors-3; at += 3 + rng.Int64N(3) {
			count, number := 1+rng.Int64N(3), b.Requests()+1
			b.write(at, strings.Repeat(letter(number), int(count)))
			writes = append(writes, disk.Request{Number: number, Op: device.Write, Offset: at * sector, Length: count * sector})
		}
	}
	b.Step()
	return b, writes
}

func letter(number uint64) string { return fmt.Sprintf("%c", 'A'+number) }

func TestRandomChoices(t *testing.T) {
	for seed := range uint64(200) {
		b, writes := busy(t, seed, prng(seed))
		rng := prng(seed + 1)
		p := b.Pending(seed%2 == 0)
		twin, _ := busy(t, seed, prng(seed))
		if got, want := b.read(busySectors)+b.read(busySectors), twin.read(busySectors)+twin.read(busySectors); got != want {
			t.Fatalf("seed %d: after a listing the disk reads %s, want %s", seed, got, want)
		}
		// The list and its copies must not see the original go on, nor its memory reused.
		scribble := func(b bench, letter string) {
			for range 2 {
				b.write(0, strings.Repeat(letter, busySectors))
				b.drain()
				b.PowerLoss(disk.Cut{SurvivalPercent: 100})
			}
		}
		scribble(b, "x")
		for round := range 6 {
			choice := make(pending.Choice, len(p.Items))
			for i := range choice {
				choice[i] = rng.IntN(2) == 0
			}
			[]func(pending.Choice){p.Complete, p.Prune}[round%2](choice)
			want, lost := []byte(strings.Repeat("o", busySectors)), map[disk.Request]bool{}
			for _, w := range writes {
				for at := w.Offset / sector; at < (w.Offset+w.Length)/sector; at++ {
					if choice[slices.IndexFunc(p.Items, func(it disk.Item) bool { return it.Request == w && it.Sector == at })] {
						want[at] = letter(w.Number)[0]
					} else {
						lost[w] = true
					}
				}
			}
			next, losses, err := p.Apply(choice, rng)
			if err != nil {
				t.Fatal(err)
			}
			if got := (bench{next, t}).read(busySectors); got != string(want) {
				t.Fatalf("seed %d: read %s, want %s", seed, got, want)
			}
			if len(losses) != len(lost) || slices.ContainsFunc(losses, func(l disk.Loss) bool { return !lost[l.Request] }) {
				t.Fatalf("seed %d: lost %v, want %v", seed, losses, lost)
			}
			scribble(bench{next, t}, "y")
			next.Close()
			if round < 3 && b.read(busySectors) != strings.Repeat("x", busySectors) {
				t.Fatalf("seed %d: a copy changed the original", seed)
			}
			if round == 2 {
				b.Close()
			}
		}
	}
}

func TestPowerLossIsALegalChoice(t *testing.T) {
	for seed := range uint64(200) {
		source := rand.NewPCG(seed, 0)
		b, _ := busy(t, seed, rand.New(source))
		cut := disk.Cut{SurvivalPercent: 60, Scatter: seed%2 == 0, Spare: []int{int(seed % 9)}}
		p := b.Pending(cut.Scatter)
		next, losses, err := p.Apply(p.Draw(cut, rand.New(new(*source))), prng(0))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if want := b.PowerLoss(cut); !reflect.DeepEqual(losses, want) || b.read(busySectors) != (bench{next, t}).read(busySectors) {
			t.Fatalf("seed %d: the copy lost %v, and the disk %v", seed, losses, want)
		}
	}
}
