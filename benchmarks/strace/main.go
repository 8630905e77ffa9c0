// Strace prints how much of what the installed strace says about a call `ringtoll trace` says too.
//
//	sudo go run ./benchmarks/strace
//
// Each program runs once, under strace and with ringtoll's eBPF backend watching, so both describe
// the very same calls. A call is matched when every fact in strace's arguments is among ringtoll's;
// facts.go says what a fact is. What the two cost is in ../overhead.
//
// It needs gcc, strace, git, curl, python3, nginx, redis-server and redis-tools.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "strace:", err)
		os.Exit(1)
	}
}

func run() error {
	ringtoll := flag.String("ringtoll", "", "measure the program at `PATH`, in place of building it")
	verbose := flag.Bool("v", false, "show a call of each name that falls short")
	flag.Parse()
	if os.Geteuid() != 0 {
		return errors.New("the eBPF backend needs root")
	}
	dir, err := os.MkdirTemp("", "ringtoll-strace-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *ringtoll == "" {
		*ringtoll = filepath.Join(dir, "ringtoll")
		err = output(exec.Command("go", "build", "-o", *ringtoll, "./cmd/ringtoll"))
	}
	fixture := exec.Command("gcc", "-O2", "-pthread", "-o", filepath.Join(dir, "fixture"), "internal/record/stream/testdata/traced.c")
	if err := errors.Join(err, output(fixture)); err != nil {
		return err
	}

	fmt.Println("| Program | Calls | Matched | Kinds of call | Matched, with each kind counting alike | Falls short in |\n|---|---|---|---|---|---|")
	for _, p := range programs {
		theirs, ours, err := p.observe(*ringtoll, dir)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		score := compare(theirs, ours)
		fmt.Printf("| %s | %s |\n", p.name, score)
		if *verbose {
			fmt.Fprint(os.Stderr, strings.Join(score.examples, ""))
		}
	}
	return nil
}

func output(cmd *exec.Cmd) error {
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, said)
	}
	return nil
}

type tally struct{ calls, matched int }

type score struct {
	byName   map[string]*tally
	examples []string
}

// compare pairs the calls of each thread in order. One that ringtoll lacks is not matched.
func compare(theirs, ours map[int][]call) score {
	s := score{byName: map[string]*tally{}}
	for tid, calls := range theirs {
		// strace's child makes some calls of its own before the first that strace shows.
		candidates := ours[tid]
		for _, their := range calls {
			if s.byName[their.name] == nil {
				s.byName[their.name] = &tally{}
			}
			t, our := s.byName[their.name], call{}
			if i := slices.IndexFunc(candidates, func(c call) bool { return c.name == their.name }); i >= 0 {
				our, candidates = candidates[i], candidates[i+1:]
			}
			missing := missingFacts(their.args, our.args)
			if t.calls++; our.name != "" && len(missing) == 0 {
				t.matched++
			} else if t.calls-t.matched == 1 {
				s.examples = append(s.examples, fmt.Sprintf("%s lacks %.120q\n  strace:   %.400s\n  ringtoll: %.400s\n", their.name, missing, their.args, our.args))
			}
		}
	}
	return s
}

func (s score) String() string {
	var total tally
	var shares float64
	var short []string
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		t := s.byName[name]
		total.calls, total.matched = total.calls+t.calls, total.matched+t.matched
		if shares += float64(t.matched) / float64(t.calls); t.matched < t.calls {
			short = append(short, fmt.Sprintf("`%s` (%d)", name, t.calls-t.matched))
		}
	}
	return fmt.Sprintf("%d | %.1f%% | %d | %.1f%% | %s", total.calls, 100*float64(total.matched)/float64(total.calls),
		len(s.byName), 100*shares/float64(len(s.byName)), strings.Join(short, ", "))
}
