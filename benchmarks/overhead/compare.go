package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// early is the start of a run, when ringtoll samples most and looks at every call's caller.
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
				if !b.only.MatchString(w.name + "/" + o.name) {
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
	printTable(timings, observers, func(t timing) []float64 { return t.later })
	fmt.Printf("\nThe same within the first %v:\n\n", early)
	main := slices.DeleteFunc(slices.Clone(observers), func(o observer) bool { return o.name != profiler && o.name != syscount })
	printTable(timings, main, func(t timing) []float64 { return t.early })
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

func printTable(timings map[pair][]timing, rows []observer, pick func(timing) []float64) {
	figure := func(w, o string) (ns float64, measured bool) {
		var values []float64
		for _, t := range timings[pair{w, o}] {
			values = append(values, pick(t)...)
		}
		return quick(values), values != nil
	}
	fmt.Println("| Observer | getppid loop | dd bs=1 | redis-server | Peer |\n|---|---|---|---|---|")
	for _, o := range rows {
		cells, measured := "", false
		for _, w := range workloads {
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
