package histories

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"testing"
)

// expand is the naive inverse of AppendRuns.
func expand(runs []Run) (data []byte) {
	for _, run := range runs {
		switch {
		case len(run.Raw) > 0:
			data = append(data, run.Raw...)
		case run.Seq == 0:
			data = append(data, make([]byte, run.Length)...)
		default:
			end := len(data) + int(run.Length)
			for at := uint64(0); at < run.Length; at += RecordSize {
				data, _ = binary.Append(data, binary.LittleEndian, []uint64{run.Seq, run.Version, run.Obj, run.Offset + at})
			}
			data = data[:end]
		}
	}
	return data
}

func TestFill(t *testing.T) {
	want := expand([]Run{{Length: 640, Seq: 1, Version: 2, Obj: 3, Offset: 4096}})
	for size := range len(want) {
		got := bytes.Repeat([]byte{0xee}, size)
		if Fill(got, 1, 2, 3, 4096); !bytes.Equal(got, want[:size]) {
			t.Fatalf("%d bytes: %x", size, got)
		}
	}
}

func TestAppendRunsSeesEveryByte(t *testing.T) {
	want := []Run{{Length: 4160}, {Length: 416, Seq: 1, Version: 2, Obj: 3, Offset: 4160}, {Length: 64, Seq: 4, Offset: 32}, {Length: 5}}
	data := expand(want)
	if got := AppendRuns(AppendRuns(AppendRuns(nil, data[:64]), data[64:4224]), data[4224:]); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for i := range data {
		data[i] ^= 0x10
		if !bytes.Equal(expand(AppendRuns(nil, data)), data) {
			t.Fatalf("a change to byte %d is lost", i)
		}
		data[i] ^= 0x10
	}
}

func TestAValueOfAnyLengthIsOneRun(t *testing.T) {
	for length := uint64(1); length < 200; length++ {
		want := []Run{{Length: length, Seq: 256, Obj: 3}}
		data := expand(want)
		if got := AppendRuns(nil, data); len(got) != 1 || !bytes.Equal(expand(got), data) {
			t.Fatalf("%d bytes: %v", length, got)
		}
		data[length-1] ^= 1
		if got := AppendRuns(nil, data); !bytes.Equal(expand(got), data) {
			t.Fatalf("%d bytes: a change to the last is lost in %v", length, got)
		}
	}
}

func TestAppendRunsKeepsNoiseInOneRunOfItsOwn(t *testing.T) {
	noise := make([]byte, 1<<20+7)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	want := bytes.Clone(noise)
	runs := AppendRuns(nil, noise)
	clear(noise)
	if len(runs) != 1 || runs[0].Length != uint64(len(want)) || !bytes.Equal(runs[0].Raw, want) {
		t.Errorf("got %d runs", len(runs))
	}
}

func FuzzAppendRuns(f *testing.F) {
	f.Add(expand([]Run{{Length: 32}, {Length: 192, Seq: 1}, {Raw: []byte("tail")}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer := Event{Type: Complete, Status: OK, Data: AppendRuns(nil, data)}
		if err := answer.check(); err != nil || !bytes.Equal(expand(answer.Data), data) {
			t.Fatalf("%v, %v", answer.Data, err)
		}
	})
}

func BenchmarkFill(b *testing.B) {
	buf := make([]byte, 128<<10)
	b.SetBytes(int64(len(buf)))
	for b.Loop() {
		Fill(buf, 1, 2, 3, 0)
	}
}

func BenchmarkAppendRuns(b *testing.B) {
	buf := make([]byte, 128<<10)
	Fill(buf, 1, 2, 3, 0)
	b.SetBytes(int64(len(buf)))
	var runs []Run
	for b.Loop() {
		runs = AppendRuns(runs[:0], buf)
	}
}
