package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// wantOnly checks a file's content, and that nothing was left beside it.
func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	got, err := os.ReadFile(path)
	names, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(got) != content || len(names) != 1 {
		t.Errorf("got %q, %v, in %v; want only %q", got, err, names, content)
	}
}

func TestWriteNeverOverwritesAndReplaceDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := errors.Join(Write(path, []byte("a")), Write(path, []byte("a"))); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, []byte("b")); !errors.Is(err, ErrDiffers) {
		t.Errorf("other content: %v", err)
	}
	wantOnly(t, path, "a")
	if err := Replace(path, []byte("c")); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "c")
}

func TestOneOfManyWritersWins(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	errs := make([]error, 8)
	var writers sync.WaitGroup
	for i := range errs {
		writers.Go(func() { errs[i] = Write(path, fmt.Append(nil, i)) })
	}
	writers.Wait()
	for i, err := range errs {
		if !errors.Is(err, ErrDiffers) {
			wantOnly(t, path, fmt.Sprint(i))
			return
		}
	}
	t.Error("no writer won")
}

func TestPublishLeavesARefusedFileToTheCaller(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	temp, err := CreateTemp(path)
	if err := errors.Join(err, temp.Close(), Write(path, []byte("a"))); err != nil {
		t.Fatal(err)
	}
	if err := Publish(temp.Name(), path); !errors.Is(err, ErrDiffers) {
		t.Errorf("got %v", err)
	}
	if err := Publish(temp.Name(), path+"2"); err != nil {
		t.Errorf("under another name: %v", err)
	}
}

func TestErrorsNameTheFinalFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "f")
	if err := Write(path, nil); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path+":") {
		t.Errorf("got %v", err)
	}
}
