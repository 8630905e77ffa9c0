// Package noise spins on one CPU and reports every gap in which the spinning thread did not run.
//
// A child with a quiet runtime does the spinning, and leaves its gaps in shared memory. The
// parent, which stays off that CPU, gathers them, and with eBPF lays them over what the CPU did.
// Memory does not grow with the length of the run.
package noise

//go:generate sh ../../observe/follow/bpf2go.sh -no-global-types -type event -type step causes bpf/causes.c

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pin"
)

// Options say where to spin and for how long.
type Options struct {
	CPU      int
	Duration time.Duration
	// Threshold is the shortest delay that counts as a gap.
	Threshold time.Duration
	// NoCauses leaves eBPF out, whose hooks lengthen each gap a little.
	NoCauses bool
	// Progress, if set, is called many times a second once the spinning has begun.
	Progress func(spun time.Duration, gaps int64)
}

const pollInterval = 20 * time.Millisecond

// Run measures one CPU. When ctx ends early, it reports what it has. It moves this process off
// that CPU for good. The program must pass the arguments of ChildCommand to Child.
func Run(ctx context.Context, o Options) (*Report, error) {
	if o.Threshold >= o.Duration {
		return nil, fmt.Errorf("a run of %s has no room for a gap of %s: give --threshold with a unit, such as 5us, or a longer -d", o.Duration, o.Threshold)
	}
	if err := leaveCPU(host.Live(), o.CPU); err != nil {
		return nil, err
	}
	report := &Report{Host: host.Describe(), CPU: o.CPU, Warnings: []string{}}
	g := newGatherer(spinnerName(os.Getpid()))
	if !o.NoCauses {
		var err error
		if g.watch, err = startWatch(o.CPU); err != nil {
			report.warn("no causes: %v", err)
		} else {
			defer g.watch.close()
		}
	}
	memory, err := newSharedFile()
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	var unmap func()
	if g.log, unmap, err = mapLog(memory); err != nil {
		return nil, err
	}
	defer unmap()
	g.log.thresholdNS, g.log.durationNS = int64(o.Threshold), int64(o.Duration)

	if err := g.superviseChild(ctx, o, memory); err != nil {
		return nil, err
	}
	g.finish(report)
	if report.ThresholdNS > int64(o.Threshold) {
		report.warn("a clock reading takes %s here, so the threshold was raised to %s",
			units.Duration(report.LoopNS), units.Duration(report.ThresholdNS))
	}
	return report, nil
}

// leaveCPU checks that cpu can be measured, and moves this process elsewhere.
func leaveCPU(tree host.Tree, cpu int) error {
	if err := tree.CheckOnline(cpu); err != nil {
		return err
	}
	allowed, err := pin.Allowed()
	if err != nil {
		return err
	}
	release, err := pin.Borrow(cpu)
	if err != nil {
		return err
	}
	release()
	elsewhere := allowed.Without(cpu)
	if len(elsewhere) == 0 { // as under taskset
		elsewhere = tree.Online().Without(cpu)
	}
	if len(elsewhere) == 0 || pin.Process(elsewhere) != nil {
		return fmt.Errorf("only a single CPU is available, and noise needs two: ringtoll's own threads must stay off CPU %d, or they would be the noise", cpu)
	}
	return nil
}

// superviseChild runs the spinner to its end, and gathers its gaps meanwhile.
func (g *gatherer) superviseChild(ctx context.Context, o Options, memory *os.File) error {
	alive, kill := context.WithCancel(context.Background())
	defer kill()
	cmd := pin.Child(alive, ChildCommand, strconv.Itoa(o.CPU), g.timeline.spinner)
	var stderr bytes.Buffer
	cmd.ExtraFiles, cmd.Stderr = []*os.File{memory}, &stderr
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the spinning process: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for interrupted := ctx.Done(); ; {
		select {
		case <-interrupted:
			interrupted = nil
			g.log.stop.Store(true)
			defer time.AfterFunc(10*time.Second, kill).Stop() // a real-time task may never let it run
		case <-ticker.C:
			g.poll()
			if spun := g.log.spun(); spun > 0 && o.Progress != nil {
				o.Progress(spun, g.lengths.count)
			}
		case err := <-ended:
			if g.poll(); err != nil {
				reason, _, _ := strings.Cut(strings.TrimPrefix(stderr.String(), "ringtoll: "), "\n")
				return errors.New(strings.TrimSpace(fmt.Sprintf("the spinning process failed (%v) %s", err, reason)))
			}
			return nil
		}
	}
}

// spinnerName is how the spinner is known in the kernel's events, whatever the PID namespace.
func spinnerName(parent int) string { return "rt-spin-" + strconv.Itoa(parent) }
