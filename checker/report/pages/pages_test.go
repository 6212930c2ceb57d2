package pages

import (
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/histories"
)

// draw writes the pages of some histories, and returns their folder.
func draw(t *testing.T, paths ...string) string {
	t.Helper()
	dir := t.TempDir()
	r, err := results.Check(paths, results.Options{})
	if err == nil {
		err = Write(dir, r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// lateLoss is a lost write that comes after many syncs.
func lateLoss(syncs int) []histories.Event {
	var events []histories.Event
	for i := range uint64(syncs) {
		events = append(events, histories.Event{Type: histories.Invoke, Op: histories.Sync, ID: 10 + i},
			histories.Event{Type: histories.Complete, ID: 10 + i, Status: histories.OK})
	}
	return append(events, sample.Lost.Events()...)
}

func TestEachFailureHasAPageThatTheIndexLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	sample.Shard(t, "a", histories.Manifest{}, sample.Kept, sample.Lost, sample.CutShort)
	sample.Shard(t, "b", histories.Manifest{}, sample.Kept, sample.Dies)
	dir := draw(t, "a", "b", sample.File(t, "Index.jsonl", "junk"))
	index := read(t, dir, IndexName)
	for name, phrase := range map[string]string{
		"seed-1.html": "lost-write", "seed-1.2.html": "died", "seed-2.html": "inconclusive", "index.2.html": "unreadable",
	} {
		if !strings.Contains(index, `href="`+name+`"`) || !strings.Contains(read(t, dir, name), phrase) {
			t.Errorf("%s is not linked, or does not say %q", name, phrase)
		}
	}
}

func TestAPageDoesNotGrowWithItsHistory(t *testing.T) {
	size := func(syncs int) int {
		path := sample.WriteEvents(t, filepath.Join(t.TempDir(), "h.msgpack"), histories.Origin{}, lateLoss(syncs))
		return len(read(t, draw(t, path), "h.html"))
	}
	if short, long := size(1000), size(50000); long > short*11/10 {
		t.Errorf("the page grew from %d to %d bytes", short, long)
	}
}

func TestGranulesMarkTheSmallestDifference(t *testing.T) {
	whole := histories.Run{Length: 128 << 10, Seq: 1}
	returned := []histories.Run{
		{Length: 8192, Seq: 1}, {Length: 32, Seq: 1}, // the second is in the wrong place
		{Length: 120<<10 - 4096 - 32, Seq: 1, Offset: 8224}, // and the last granule is missing, or was cut off
	}
	c := newComparison(&checker.Violation{Obj: new(uint64), Explanation: explain.Explanation{
		Returned: &explain.Content{Runs: returned},
		Candidates: []explain.Candidate{
			{Content: explain.Content{Runs: []histories.Run{whole}}, Differences: []explain.Difference{{Offset: 124 << 10, Length: 4096}}},
			{Content: explain.Content{Runs: []histories.Run{whole}}},
		},
	}})
	for i, want := range [][]int{{2, 31}, {2}} {
		var wrong []int
		for _, p := range c.Expected[i].Wrong {
			wrong = append(wrong, int(p.X/p.Width))
		}
		if c.Granule != "4 KiB" || !slices.Equal(wrong, want) {
			t.Errorf("granules of %s differ at %v, want %v", c.Granule, wrong, want)
		}
	}
}

// probe runs in the browser, in a page of its own, and looks at the pages in frames.
const probe = `<body onload="look()"><script>
function look() {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, count = selector => page.querySelectorAll(selector).length;
    const box = page.querySelector(".culprit")?.getBoundingClientRect();
    const inner = page.querySelector("#window iframe")?.contentDocument;
    let hacked = page.title == "hacked" || count("img") > 0;
    for (const target of inner?.querySelectorAll(".target-rect") ?? []) { // each opens a tooltip
      for (const type of ["mouseover", "mousemove"]) target.dispatchEvent(new MouseEvent(type));
      hacked ||= inner.querySelector("img") != null;
    }
    const widths = selector => [...inner?.querySelectorAll(selector) ?? []].map(node => node.getBBox().width);
    const bars = widths(".history-rect");
    seen[frame.name] = {
      Hacked: hacked,
      WindowLegible: bars.length > 0 && widths(".history-text").every((label, i) => label <= bars[i]),
      ShowsHostileText: page.body.innerText.includes("<img src=x"),
      FailureInView: !!box && box.left >= 0 && box.right <= frame.clientWidth && box.bottom <= frame.clientHeight,
      Overflows: page.documentElement.scrollWidth > frame.clientWidth,
      Lanes: count("#scroller .lane"), Floors: count(".floor"), Outages: count(".mark.power"),
      WrongGranules: count(".wrong"),
    };
  }
  document.body.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
}
</script>`

// sight is what the probe saw in one page.
type sight struct {
	Hacked, ShowsHostileText, FailureInView, Overflows, WindowLegible bool
	Lanes, Floors, Outages, WrongGranules                             int
}

func findBrowser(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("POWERCUT_NO_SKIP") == "1" {
		t.Fatal("chromium is not on PATH")
	}
	t.Skip("chromium is not on PATH")
	return ""
}

// browse opens all the pages in a folder at once. A script error fails the
// test, and so does an attempt to load anything, which the pages' policy logs.
func browse(t *testing.T, browser, dir string) map[string]sight {
	t.Helper()
	frames := probe
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		frames += `<iframe width=1200 height=800 name="` + file.Name() + `" src="` + file.Name() + `"></iframe>`
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(),
		"--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, browser, append(args, sample.File(t, filepath.Join(dir, "probe.html"), frames))...)
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	parts := strings.Split(html.UnescapeString(string(out)), "SEEN")
	var seen map[string]sight
	if err != nil || len(parts) != 3 || json.Unmarshal([]byte(parts[1]), &seen) != nil {
		t.Fatalf("%v\n%s\n%s", err, out, &log)
	}
	for _, message := range regexp.MustCompile(`.*:CONSOLE.*`).FindAllString(log.String(), -1) {
		t.Error(message)
	}
	return seen
}

func TestInABrowser(t *testing.T) {
	browser := findBrowser(t)
	t.Chdir(t.TempDir())
	dir := draw(t, append(sample.HostileFiles(t), sample.WriteEvents(t, "late.msgpack", histories.Origin{}, lateLoss(500)))...)
	seen := browse(t, browser, dir)
	want := sight{ShowsHostileText: true, FailureInView: true, Lanes: 2, Floors: 3, Outages: 1, WrongGranules: 16, WindowLegible: true}
	if seen["late.html"] != want {
		t.Errorf("a lost write:\n got %+v\nwant %+v", seen["late.html"], want)
	}
	if len(seen) != 6 {
		t.Errorf("a page is missing: %+v", seen)
	}
	for name, page := range seen {
		if page.Hacked || page.Overflows || !page.ShowsHostileText {
			t.Errorf("%s: %+v", name, page)
		}
	}
}
