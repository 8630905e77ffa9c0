// Package bench measures what crossings into the kernel cost on this machine.
//
// Each sample of a row comes from a fresh child process, pinned and with a quiet runtime, and is
// the median of many short batches. The rows take turns, round after round, so that a bad second
// on the machine costs every row one sample and not one row all of them.
package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pin"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

// DefaultTime is how long a sample takes unless the user says otherwise.
const DefaultTime = 12 * time.Millisecond

const (
	maxSamples = 1000
	// In a shorter sample, a batch is too short to hide the clock's own cost.
	minTime = time.Millisecond
	maxTime = 10 * time.Second
)

// DefaultSamples keeps a whole price list under 30 seconds. A few rows get more samples, or
// they would all fall within one moment of the machine's mood.
func DefaultSamples(names []string) int {
	if chosen, _ := choose(names); len(chosen) <= 10 {
		return 31
	}
	return 11
}

// Options say what to measure and how.
type Options struct {
	// Names are rows, groups or patterns. None means every row.
	Names   []string
	Samples int
	// Time is how long one sample is measured for.
	Time time.Duration
	// CPUs holds the CPU to measure on, and perhaps the one for a row's second party.
	CPUs []int
	// Dir is where scratch files go. Empty means the usual places.
	Dir string
	// Progress, if set, is called before each sample.
	Progress func(done, total int, name string)
}

// Quick returns options that price a few rows in a moment.
func Quick(names ...string) Options {
	return Options{Names: names, Samples: 7, Time: 5 * time.Millisecond}
}

func (o Options) check() error {
	if o.Samples < 1 || o.Samples > maxSamples {
		return fmt.Errorf("the number of samples must be from 1 to %d, not %d", maxSamples, o.Samples)
	}
	if o.Time < minTime || o.Time > maxTime {
		return fmt.Errorf("a sample's time must be from %s to %s, not %s", minTime, maxTime, o.Time)
	}
	if o.Dir != "" {
		if info, err := os.Stat(o.Dir); err != nil || !info.IsDir() {
			return fmt.Errorf("%s is not a directory for scratch files", o.Dir)
		}
	}
	return nil
}

// Run makes a price list. When ctx ends early, the list holds the samples taken by then.
// The program must pass the arguments of ChildCommand to Child.
func Run(ctx context.Context, o Options) (*pricelist.List, error) {
	chosen, err := choose(o.Names)
	if err != nil {
		return nil, err
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	cpu, other, err := chooseCPUs(host.Live(), o.CPUs)
	if err != nil {
		return nil, err
	}
	tallies := make([]tally, len(chosen))
	var rivals []float64
	for i := 0; i < o.Samples*len(chosen) && ctx.Err() == nil; i++ {
		row, t := chosen[i%len(chosen)], &tallies[i%len(chosen)]
		if o.Progress != nil {
			o.Progress(i, o.Samples*len(chosen), row.name)
		}
		switch {
		case t.hopeless():
		case row.twoCPUs && other < 0:
			t.add(reading{Skipped: "it needs two CPUs, and only one is available"})
		default:
			rivals = append(rivals, otherRunnableTasks())
			if r := sample(ctx, job{row.name, o.Time, cpu, other, o.Dir}); ctx.Err() == nil {
				t.add(r)
			}
		}
	}
	list := pricelist.New(host.Describe())
	if len(rivals) >= pricelist.MinSamples && median(rivals) >= float64(list.Host.CPUs) {
		list.Warnings = append(list.Warnings, "other tasks kept every CPU busy, which inflates the switches most")
	}
	if ctx.Err() != nil {
		list.Warnings = append(list.Warnings, "interrupted: the rows have fewer samples than were asked for")
	} else if o.Samples < pricelist.MinSamples {
		list.Warnings = append(list.Warnings, fmt.Sprintf("with fewer than %d samples an interval is only their range", pricelist.MinSamples))
	}
	for i, row := range chosen {
		list.Results = append(list.Results, tallies[i].result(row))
	}
	return list, nil
}

func otherRunnableTasks() float64 {
	var load float64
	runnable := 1.0
	_, _ = fmt.Sscanf(host.Live().Text("/proc/loadavg"), "%f %f %f %f/", &load, &load, &load, &runnable) // else none
	return runnable - 1
}

// chooseCPUs prefers the last CPUs, since CPU 0 takes most interrupts, and two that share no core.
func chooseCPUs(tree host.Tree, named []int) (cpu, other int, err error) {
	allowed, err := pin.Allowed()
	if err != nil {
		return 0, 0, err
	}
	if err := tree.CheckOnline(named...); err != nil {
		return 0, 0, err
	}
	for _, cpu := range named {
		release, err := pin.Borrow(cpu)
		if err != nil {
			return 0, 0, err
		}
		release()
	}
	switch len(named) {
	case 0:
		cpu = allowed[len(allowed)-1]
	case 1:
		cpu = named[0]
	case 2:
		return named[0], named[1], nil
	default:
		return 0, 0, fmt.Errorf("name one CPU to measure on, or two for the rows that cross CPUs, not %d", len(named))
	}
	siblings := tree.Siblings(cpu)
	candidates := slices.Concat([]int{-1}, allowed.Within(siblings), allowed.Without(cpu).Without(siblings...))
	return cpu, candidates[len(candidates)-1], nil
}

// sample runs one child. However that fails, it costs only its own row.
func sample(ctx context.Context, j job) reading {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+20*j.Time)
	defer cancel()
	encoded, _ := json.Marshal(j) // plain fields
	cmd := pin.Child(ctx, ChildCommand, roleMeasure, string(encoded))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	var r reading
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	if err != nil {
		reason, _, _ := strings.Cut(stderr.String(), "\n")
		return reading{Skipped: strings.TrimSpace(fmt.Sprintf("its process failed (%v) %s", err, reason))}
	}
	return r
}

// rounded drops the digits that no measurement here supports.
func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }
