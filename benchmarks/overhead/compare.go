package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// early is the start of a run, when ringtoll samples most.
	early = 500 * time.Millisecond
	// A slice is long enough to hold its share of every observer's periodic work.
	slice = 20 * time.Millisecond
	// A shared host only ever slows a slice down, so the quick ones show what the observer costs.
	quickShare = 0.02
	// A reading that took longer than this was interrupted, and would make a slice look quick.
	promptReading = slice / 50
)

// A timing is nanoseconds a call in each slice of a run.
type timing struct{ early, later []float64 }

type pair struct{ workload, observer string }

func (b *bench) compare() error {
	timings := map[pair][]timing{}
	for round := range b.rounds {
		for _, w := range workloads {
			for _, o := range observers {
				// The peers go by the host's pids, and --host must see no more than this run.
				fits := o.name == alone || o.name == emptyHooks || b.host == (o.name == wholeHost)
				if !fits || !b.only.MatchString(w.name+"/"+o.name) {
					continue
				}
				t, err := b.measure(w, o)
				if err != nil {
					return fmt.Errorf("%s under %s: %w", w.name, o.name, err)
				}
				fmt.Fprintf(os.Stderr, "round %d: %s, %s: %.0f ns, at first %.0f\n", round+1, w.name, o.name, quick(t.later), quick(t.early))
				timings[pair{w.name, o.name}] = append(timings[pair{w.name, o.name}], t)
			}
		}
	}
	if len(timings) == 0 {
		return nil
	}
	fmt.Printf("Nanoseconds added to a call after the first %v, in %d rounds, and the ratio to the peer's:\n\n", early, b.rounds)
	printTable(timings)
	return nil
}

func (b *bench) measure(w workload, o observer) (t timing, err error) {
	r, err := w.start(b)
	if err != nil {
		return t, err
	}
	defer r.stop()
	detach, err := o.attach(b, r.pid)
	if err != nil {
		return t, err
	}
	defer detach()
	if err := r.open(); err != nil {
		return t, err
	}
	time.Sleep(30 * time.Millisecond) // for exec and the dynamic linker
	if t.early, err = timeSlices(r, early, o.slow); err != nil {
		return t, err
	}
	rest := b.window - early
	if o.slow {
		rest /= 5
	}
	t.later, err = timeSlices(r, rest, o.slow)
	return t, err
}

func timeSlices(r *running, length time.Duration, slowed bool) (ns []float64, err error) {
	var callsBefore int64
	var clockBefore time.Duration
	for began := time.Now(); time.Since(began) < length || ns == nil; time.Sleep(slice) {
		if time.Since(began) > length+10*time.Second {
			return nil, errors.New("the workload made no calls")
		}
		asked := time.Now()
		calls, err := r.calls()
		clock := time.Since(began)
		// A slow observer makes a server the bottleneck, and holds it up off the CPU too.
		if err == nil && r.cpu != nil && !slowed {
			clock, err = r.cpu()
		}
		if err != nil {
			return nil, err
		}
		if time.Since(asked) > promptReading || calls == callsBefore {
			continue
		}
		if callsBefore > 0 {
			ns = append(ns, float64(clock-clockBefore)/float64(calls-callsBefore))
		}
		callsBefore, clockBefore = calls, clock
	}
	return ns, nil
}

func printTable(timings map[pair][]timing) {
	figure := func(w, o string) (ns float64, measured bool) {
		var values []float64
		for _, t := range timings[pair{w, o}] {
			values = append(values, t.later...)
		}
		return quick(values), values != nil
	}
	columns := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return timings[pair{w.name, alone}] == nil })
	fmt.Print("| Observer |")
	for _, w := range columns {
		fmt.Printf(" %s |", w.name)
	}
	fmt.Printf(" Peer |\n|---|%s\n", strings.Repeat("---|", len(columns)+1))
	for _, o := range observers {
		cells, measured := "", false
		for _, w := range columns {
			base, haveBase := figure(w.name, alone)
			own, haveOwn := figure(w.name, o.name)
			peer, havePeer := figure(w.name, o.peer)
			switch measured = measured || haveOwn; {
			case !haveBase || !haveOwn:
				cells += " |"
			case o.name == alone:
				cells += fmt.Sprintf(" %.0f |", own)
			case havePeer:
				cells += fmt.Sprintf(" %+.0f (%.2f×) |", own-base, (own-base)/(peer-base))
			default:
				cells += fmt.Sprintf(" %+.0f |", own-base)
			}
		}
		if measured {
			fmt.Printf("| %s |%s %s |\n", o.name, cells, o.peer)
		}
	}
}

func quick(ns []float64) float64 { return quantile(ns, quickShare) }

func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(share*float64(len(values)))]
}
