//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

// commands measures what a crash state of a command costs.
func (b *bench) commands() {
	const (
		saves     = "for i in $(seq 2000); do echo $i >t; sync t; mv t f; sync .; done"
		quick     = `i=0; while [ $i -lt 40 ]; do i=$((i+1)); echo $i >f$i; done`
		untouched = "mkdir old; for i in $(seq 1000); do head -c 100000 /dev/urandom >old/$i; done"
		git       = "git -c user.name=a -c user.email=a@example.com"
	)
	b.goTool("build", "-o", b.dir+"/", "./cmd/internal/bench/saver")
	b.measure(b.command(nil, "sh", "-c", "mkdir large && cd large && "+untouched))
	b.heading("Command", "States", "Wall", "CPU", "CPU a state", "States a second", "Memory")
	row := func(name, record string, args ...string) cost {
		dir := b.folder()
		c := b.measure(b.command(nil, record, append(args, "-o", dir)...))
		var results strings.Builder
		c = c.plus(b.measure(b.command(&results, b.check, "--json", dir), 0, 1, 3))
		var result struct{ Stats struct{ States uint64 } }
		if b.err == nil {
			b.fail(json.Unmarshal([]byte(results.String()), &result))
		}
		states := result.Stats.States
		b.row(name, fmt.Sprint(states), per(c.wall, 1), per(c.cpu, 1), per(c.cpu, states), fmt.Sprintf("%.0f", float64(states)/c.wall.Seconds()), c.memory())
		return c
	}
	idle := []string{"--run", quick, "--verify", "true", "--states", "4000"}
	all := row("--verify true", b.record, idle...)
	one := row("the same on one core", b.onOneCore(b.record), idle...)
	row("beside 100 MB in 1,000 files", b.record, append(idle, "--from", "large")...)
	row("git: add and commit", b.record,
		"--setup", "git init -q . && echo 0 >e && git add e && "+git+" commit -qm zero && echo 1 >f && echo 2 >g",
		"--run", "git add f g && "+git+" commit -qm one && echo saved",
		"--verify", "git fsck && { ! grep -q saved $POWERCUT_OUTPUT || git cat-file -e HEAD:g; }")
	row("2,000 saves, by the built-in rule", b.record, "--run", saves)
	row("a million writes", b.record, "--run", "dd if=/dev/urandom of=t bs=16 count=1000000 conv=fsync status=none && mv t f")
	row("a Go routine", "./saver")
	row("the same with -j 2", "./saver", "-j", "2")
	fmt.Printf("\nWith --verify, all cores are %.2fx as fast as one.\n", float64(one.wall)/float64(all.wall))
}
