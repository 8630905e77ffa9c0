package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

func (b *bench) ownCost() error {
	var seconds []float64
	for range 9 {
		start := time.Now()
		if output, err := exec.Command(b.ringtoll, "profile", "--", "true").CombinedOutput(); err != nil {
			return fmt.Errorf("ringtoll profile: %w\n%s", err, output)
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	fmt.Printf("\n| Run | Cost |\n|---|---|\n| `ringtoll profile -- true`, median of %d | %.2f s |\n", len(seconds), quantile(seconds, 0.5))
	for _, length := range []time.Duration{b.window, 10 * b.window} {
		share, peak, err := b.costOfWatching(length)
		if err != nil {
			return err
		}
		fmt.Printf("| on the getppid loop for %v, start-up included | %.1f%% of a core, %.0f MB at most |\n", length, 100*share, peak/1e6)
	}
	return nil
}

func (b *bench) costOfWatching(length time.Duration) (shareOfCore, peakBytes float64, err error) {
	r, err := startGetppid(b)
	if err != nil {
		return 0, 0, err
	}
	defer r.stop()
	cmd, err := startAndAwait("observing", b.ringtoll, "profile", "-p", strconv.Itoa(r.pid))
	if err != nil {
		return 0, 0, err
	}
	defer interrupt(cmd)
	if err := r.open(); err != nil {
		return 0, 0, err
	}
	time.Sleep(length)
	process, err := procfs.NewProc(cmd.Process.Pid)
	if err != nil {
		return 0, 0, err
	}
	stat, err := process.Stat()
	if err != nil {
		return 0, 0, err
	}
	status, err := process.NewStatus()
	return stat.CPUTime() / length.Seconds(), float64(status.VmHWM), err
}
