package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// steadiness repeats each verdict while busy loops keep every CPU occupied.
func (b bench) steadiness(runs int) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for range runtime.NumCPU() {
		go func() {
			for ctx.Err() == nil {
			}
		}()
	}
	var unsteady error
	fmt.Println("| Planted in the loop | eBPF | ptrace |\n|---|---|---|")
	for _, sin := range []string{"clean", "printf", "malloc", "mutex", "touch"} {
		row := "| " + sin
		for _, backend := range []string{"ebpf", "ptrace"} {
			counts := map[string]int{}
			for range runs {
				v, err := b.check(backend, "--in poll_loop --max syscalls=0 --max faults=0", sin, 200)
				if err != nil {
					return err
				}
				counts[v.String()]++
			}
			var cells []string
			for _, outcome := range slices.Sorted(maps.Keys(counts)) {
				cells = append(cells, fmt.Sprintf("%s, %d of %d", outcome, counts[outcome], runs))
			}
			if row += " | " + strings.Join(cells, "; "); len(cells) > 1 {
				unsteady = errors.New("a verdict varied")
			}
		}
		fmt.Println(row, "|")
	}
	return unsteady
}
