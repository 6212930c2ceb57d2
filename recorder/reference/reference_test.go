package reference_test

import (
	"testing"

	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/reference"
)

// The benchmark times this as a user's test would run.
func TestLog(t *testing.T) { crashtest.Run(t, reference.Log()) }

func TestConfigurationNumbers(t *testing.T) {
	configs := reference.Blockstore().Configs
	for number, want := range map[int]string{
		0:  "heap, two-phase, immediate, csum 0",
		4:  "heap, two-phase, sync, csum 4096",
		8:  "heap, instant, immediate, csum 16384",
		12: "journal, two-phase, immediate, csum 0",
		23: "journal, instant, sync, csum 16384",
	} {
		if got := configs[number].Name; got != want || len(configs) != 24 {
			t.Errorf("configuration %d of %d is %q, want %q", number, len(configs), got, want)
		}
	}
}
