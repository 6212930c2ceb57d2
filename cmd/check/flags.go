package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/console"
)

const usage = `check judges histories against the durability model. It never runs a store.

Usage:
  check [flags] [PATH...]

A PATH is a history, or a folder that is searched for *.msgpack and *.jsonl.
A PATH of - is the standard input. The default is the sweep that record was last
asked for in this folder: as a rule, runs/latest.

Flags:
%s
Examples:
  check                                          judge what record last wrote
  check shard-0 shard-1 --junit junit.xml        judge the shards of one sweep together
  check --archive failures --html report         keep the failures and draw them
  check --dump runs/latest/seed-7.msgpack | jq   look at the events
  check --json failures > before.jsonl           note today's verdicts
  check failures --baseline before.jsonl --floor power=synced
                                                 see which of them a stricter promise changes

Exit status:
  0  every history is ok      2  wrong usage, no history, or an unreadable one
  1  a violation              3  inconclusive
1 outranks 2, which outranks 3. With --baseline: 0 if no verdict changed and
every new history is ok, else 1.
`

type config struct {
	paths                          []string
	floors                         histories.Floors
	archive, baseline, html, junit string
	jobs                           int
	json, dump, verbose            bool
	help, version                  bool
}

func (c *config) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("check", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.BoolVar(&c.json, "json", false, "print a line of JSON for each history")
	f.BoolVar(&c.dump, "dump", false, "print histories as JSON Lines instead of judging them")
	f.Var(&c.floors, "floor", "judge under another promise than the header's: KIND is power,\nkill or restart; MARK is durable, synced or acked (repeatable)")
	f.StringVar(&c.baseline, "baseline", "", "report what changed since `FILE`, an earlier --json output")
	f.StringVar(&c.archive, "archive", "", "keep each history that does not pass in `DIR`")
	f.StringVar(&c.html, "html", "", "write index.html and a page for each failure to `DIR`")
	f.StringVar(&c.junit, "junit", "", "write JUnit XML to `FILE`")
	f.IntVarP(&c.jobs, "jobs", "j", runtime.GOMAXPROCS(0), "check `N` histories at once")
	f.BoolVarP(&c.verbose, "verbose", "v", false, "print a line for each history, and shorten no list")
	f.BoolVar(&c.version, "version", false, "print the versions of the program, the format and the model")
	f.BoolVarP(&c.help, "help", "h", false, "print this help")
	return f
}

func helpText() string {
	const switchValues = "[=true|false]" // which pflag prints after every switch
	return fmt.Sprintf(usage, strings.ReplaceAll(new(config).flags().FlagUsages(), switchValues, strings.Repeat(" ", len(switchValues))))
}

func parseFlags(args []string) (*config, error) {
	c := &config{}
	f := c.flags()
	if err := f.Parse(args); err != nil {
		return nil, err
	}
	c.paths = f.Args()
	var err error
	f.Visit(func(flag *pflag.Flag) {
		// A number that is negative gets a message of its own.
		if refusal := console.CheckValue(flag.Name, flag.Value.String()); refusal != nil && flag.Name != "jobs" {
			err = refusal
		} else if c.dump && flag.Name != "dump" && flag.Name != "jobs" && flag.Name != "help" {
			err = fmt.Errorf("--dump judges nothing, so it does not go with --%s", flag.Name)
		}
	})
	if ext := strings.ToLower(filepath.Ext(c.junit)); ext == histories.MsgpackExt || ext == histories.JSONExt {
		err = fmt.Errorf("--junit needs a file of its own, and %q is the name of a history", c.junit)
	}
	if c.jobs < 1 {
		err = errors.New("--jobs must be 1 or more")
	}
	return c, err
}
