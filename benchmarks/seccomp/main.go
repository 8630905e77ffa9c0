// Seccomp compares ringtoll's filters with libseccomp's, on workloads that it records first.
//
//	go run ./benchmarks/seccomp [DIRECTORY OF MORE PROFILES]
//
// It prints Markdown tables, and ends with status 1 when a target is missed. Profiles are read as
// crun reads them, so that libseccomp is not charged for the preamble that runc adds.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/cost"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
)

// hotShare of a workload's calls must test arguments for those to count as hot.
const hotShare = 0.01

func main() {
	flag.Parse()
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(moreProfiles string) error {
	dir, err := os.MkdirTemp("", "seccomp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	peer, err := seccomptest.BuildLibseccomp(dir)
	if err != nil {
		return err
	}
	profiles, err := seccomptest.PublicProfiles(moreProfiles)
	if err != nil {
		return err
	}
	workloads, err := record(dir)
	if err != nil {
		return err
	}

	fmt.Println("| Profile | Workload | Argument-tested calls | Length | Run per uncached call | Per call without the cache | Commonest uncached call, ns |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
	var missed error
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		p, err := resolve(peer, profiles[name])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		chain, chainErr := peer.Compile(p, seccomptest.Chain)
		tree, treeErr := peer.Compile(p, seccomptest.Tree)
		if err := cmp.Or(chainErr, treeErr); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, w := range workloads {
			missed = errors.Join(missed, compare(name, p, w, chain, tree))
		}
	}
	return errors.Join(missed, timeDocker())
}

func resolve(peer seccomptest.Libseccomp, text []byte) (*policy.Policy, error) {
	file, err := policy.Parse(text)
	if err != nil {
		return nil, err
	}
	if err := peer.Forget(file); err != nil {
		return nil, err
	}
	host := policy.ThisHost()
	host.Runtime = policy.Crun
	return file.Resolve(host)
}

// compare prints one row. Each cell has ringtoll's figure, then the chain's, then the tree's.
func compare(name string, p *policy.Policy, w recorded, chain, tree filter.Program) error {
	ours, err := compile.Compile(p, w.samples)
	if err != nil {
		return err
	}
	programs := []filter.Program{ours, chain, tree}
	var (
		calls, uncached, tested float64
		length, executed, steps [3]float64
		commonest               compile.Sample
	)
	for _, sample := range w.samples {
		calls += sample.Count
		if rules := p.Rules[sample.Call.Arch][sample.Call.Nr]; len(rules) > 0 && len(rules[0].Conditions) > 0 {
			tested += sample.Count
		}
		if !ours.Run(sample.Call).Cached {
			if uncached += sample.Count; sample.Count > commonest.Count {
				commonest = sample
			}
		}
		for i, program := range programs {
			result := program.Run(sample.Call)
			length[i] = float64(len(program))
			executed[i] += sample.Count * float64(result.Executed())
			steps[i] += sample.Count * float64(result.Steps)
		}
	}
	perUncached, timed := "all cached", ""
	if uncached > 0 {
		var rehearsals []filter.Program
		for _, program := range programs {
			rehearsals = append(rehearsals, cost.Rehearsal(program, commonest.Call))
		}
		_, added, err := cost.Measure(rehearsals)
		if err != nil {
			return err
		}
		perUncached, timed = cell(executed, uncached, 1), commonest.Call.Name()+" "+cell([3]float64(added), 1, 0)
	}
	fmt.Printf("| %s | %s | %s | %s | %s | %s | %s |\n",
		name, w.name, units.Percent(tested/calls), cell(length, 1, 0), perUncached, cell(steps, calls, 1), timed)

	ratio := 1.0
	if tested/calls >= hotShare {
		ratio = 2.0 / 3
	}
	if length[0] > min(length[1], length[2]) || executed[0] > ratio*min(executed[1], executed[2]) {
		return fmt.Errorf("target missed: %s with %s", name, w.name)
	}
	return nil
}

func cell(figures [3]float64, per float64, decimals int) string {
	return fmt.Sprintf("%.*f / %.*f / %.*f", decimals, figures[0]/per, decimals, figures[1]/per, decimals, figures[2]/per)
}

func timeDocker() error {
	var times []time.Duration
	for text := seccomptest.Docker(); len(times) < 11; {
		start := time.Now()
		file, err := policy.Parse(text)
		if err != nil {
			return err
		}
		p, err := file.Resolve(policy.ThisHost())
		if err != nil {
			return err
		}
		if _, err := compile.Compile(p, nil); err != nil {
			return err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	median := times[len(times)/2]
	fmt.Printf("\nReading, compiling and verifying Docker's default takes %s (median of %d, from %s to %s).\n",
		units.Duration(median), len(times), units.Duration(times[0]), units.Duration(slices.Max(times)))
	if median >= time.Second {
		return errors.New("target missed: Docker's default takes a second or more")
	}
	return nil
}
