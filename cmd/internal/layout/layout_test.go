// Package layout_test holds the source tree to the import rules of docs/architecture.md.
package layout_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/powercut/powercut/"

// mayImport lists, for each folder, what its code may import besides the folder
// itself. A package follows the rule of the longest folder that holds it.
var mayImport = map[string][]string{
	"histories":             nil,
	"fakedev":               nil,
	"blockstore":            {"fakedev/device", "fakedev/vfs"},
	"recorder":              {"histories", "fakedev"},
	"recorder/reference":    {"histories", "fakedev", "recorder", "blockstore"},
	"checker":               {"histories"},
	"recorder/internal/cli": {"histories", "fakedev", "recorder", "checker"},
	"recorder/crashtest":    {"histories", "fakedev", "recorder", "recorder/internal/cli", "checker"},
	"recorder/examples":     {"histories", "fakedev", "recorder", "recorder/reference", "recorder/crashtest", "checker"},
	"cmd":                   {"histories", "fakedev", "blockstore", "recorder", "recorder/reference", "recorder/crashtest", "checker"},
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func folderOf(pkg string) (longest string) {
	for folder := range mayImport {
		if within(pkg, folder) && len(folder) > len(longest) {
			longest = folder
		}
	}
	return longest
}

func allowed(from, to string) bool {
	own, theirs := folderOf(from), folderOf(to)
	if own == "recorder/examples" && theirs != own && slices.Contains(strings.Split(to, "/"), "internal") {
		return false // Go itself would allow it, since the path is below recorder/
	}
	return own == theirs || slices.ContainsFunc(mayImport[own], func(folder string) bool {
		return within(to, folder) && folderOf(folder) == theirs
	})
}

func TestTheRules(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		want     bool
	}{
		{"blockstore/internal/core", "fakedev/device", true},
		{"blockstore/internal/core", "fakedev/disk", false},
		{"recorder/internal/job", "checker", false},
		{"recorder/internal/job", "recorder/crashtest", false},
		{"recorder/internal/job", "recorder/internal/cli", false},
		{"recorder/crashtest", "recorder/reference", false},
		{"recorder/examples/pebble", "recorder/kv", true},
		{"recorder/examples/pebble", "recorder/internal/job", false},
		{"checker", "recorder", false},
	} {
		if got := allowed(tc.from, tc.to); got != tc.want {
			t.Errorf("%s may import %s: %v, want %v", tc.from, tc.to, got, tc.want)
		}
	}
}

// TestImports reads the files themselves, so it covers every platform and both modules.
func TestImports(t *testing.T) {
	root, imports := os.DirFS("../../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || name == "runs"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		case folderOf(path.Dir(name)) == "":
			t.Errorf("%s is outside the layout", name)
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if ours, ok := strings.CutPrefix(imported, module); ok {
				if imports++; !allowed(path.Dir(name), ours) {
					t.Errorf("%s imports %s", name, ours)
				}
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("saw %d of our imports: %v", imports, err)
	}
}
