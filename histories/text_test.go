package histories

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 😀\n\t\"\\": "plain é 日本 😀\n\t\"\\",
		"\x1b[2J\r\x00\x7f":    `\x1b[2J\r\x00\x7f`,
		"\u009b\u202e\u2028":   `\u009b\u202e\u2028`,
		"a\xffb\uFFFD":         `a\xffb` + "\uFFFD",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestJSONIsSafeToPrint(t *testing.T) {
	file := string(asJSON.encode(t, everyFieldHeader, everyField))
	if Printable(file) != file || strings.Contains(file, "##[") {
		t.Errorf("not printable:\n%q", file)
	}
}

func TestEventString(t *testing.T) {
	for i, want := range map[int]string{
		0:  "#1 write obj 3 seq 1 [8192, 12320) v9 bitmap 00ff sync",
		4:  "#1 -> EIO: a ...",
		8:  "#3 -> ok v9 bitmap 01 4096 zeros, 64 bytes of seq 1, 32 bytes of seq 5, 3 raw bytes and 3 more",
		10: "#5 stabilize obj 3 seq 1, obj 0 seq 300",
		13: "abort device-misuse: overlap",
	} {
		if got := everyField[i].String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFloorsFlag(t *testing.T) {
	var floors Floors
	for _, value := range []string{"restart=acked", "power=durable, power=synced"} {
		if err := floors.Set(value); err != nil {
			t.Fatal(err)
		}
	}
	for _, value := range []string{"", "power", "power=", "flood=acked", "kill=recovered"} {
		if floors.Set(value) == nil {
			t.Errorf("accepted %q", value)
		}
	}
	if got := floors.String(); got != "power=synced,restart=acked" {
		t.Errorf("got %q", got)
	}
}

func TestOrigin(t *testing.T) {
	run := `{"store":"s","config":17,"seed":"x","replay":["record","--replay={history}"]}`
	origin := Header{Run: json.RawMessage(run)}.Origin()
	if origin.Store != "s" || origin.Config != "" || origin.Seed != nil {
		t.Errorf("got %+v", origin)
	}
	if got, want := origin.ReplayCommand("a b/$(x)'"), `record '--replay=a b/$(x)'"'"''`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := (Header{}).Origin().ReplayCommand("a"); got != "" {
		t.Errorf("an unknown command is %q", got)
	}
}
