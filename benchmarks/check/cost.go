package main

import (
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

// cost times a loop of getppid calls under each kind of rule, in turn.
func (b bench) cost() error {
	const rounds, calls, tracedCalls = 5, 500_000, 20_000
	cases := []struct {
		label, backend, flags string
		calls                 int
	}{
		{"no ringtoll", "", "", calls},
		{"eBPF, a call that no rule limits", "ebpf", "--max syscalls.write=0", calls},
		{"eBPF, a limited call", "ebpf", "--max syscalls=1e9", calls},
		{"eBPF, a limited call, with `--in`", "ebpf", "--in poll_loop --max syscalls=0", calls},
		{"ptrace, with `--in`", "ptrace", "--in poll_loop --max syscalls=0", tracedCalls},
	}
	times := make([][]float64, len(cases))
	for range rounds {
		for i, c := range cases {
			var v verdict
			var err error
			if start := time.Now(); c.backend == "" {
				err = exec.Command(b.loop, "clean", fmt.Sprint(c.calls)).Run()
				v.DurationNS = float64(time.Since(start))
			} else {
				v, err = b.check(c.backend, c.flags, "clean", c.calls)
			}
			if err != nil {
				return err
			}
			times[i] = append(times[i], v.DurationNS/float64(c.calls))
		}
	}
	fmt.Printf("| Observer | Time for a call, median of %d | Range | Against none |\n|---|---|---|---|\n", rounds)
	for i, c := range cases {
		t := times[i]
		slices.Sort(t)
		fmt.Printf("| %s | %s | %s to %s | %.1f x |\n", c.label, units.Duration(t[rounds/2]), units.Duration(t[0]), units.Duration(t[rounds-1]), t[rounds/2]/times[0][rounds/2])
	}
	return nil
}
