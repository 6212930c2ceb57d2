package main

import (
	"path/filepath"
	"testing"
)

// A change to the model or the readers must not change the verdict on a real
// failure unnoticed. histories/archive/README.md says what to do when it does.
func TestArchivedFailuresKeepTheirVerdicts(t *testing.T) {
	t.Chdir(filepath.Join("..", "..", "histories", "archive"))
	wantCheck(t, nil, ". --baseline baseline.jsonl", exitOK, "0 new and ok")
}
