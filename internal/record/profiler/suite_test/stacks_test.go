package suite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// sites returns those of one kind and name that pass a test.
func (o outcome) sites(kind profile.Kind, name string, pass func(profile.Site) bool) []profile.Site {
	return slices.DeleteFunc(slices.Clone(o.Sites), func(s profile.Site) bool { return s.Kind != kind || s.Name != name || !pass(s) })
}

// total checks the sum over such sites: exactly, unless they say that they are estimates.
func (o outcome) total(kind profile.Kind, name, where string, want int64, pass func(profile.Site) bool) []profile.Site {
	o.t.Helper()
	found := o.sites(kind, name, pass)
	var got, slack int64
	for _, site := range found {
		got += site.Count
		if site.Estimated {
			slack = want / 2
		}
	}
	if got < want-slack || got > want+slack {
		var all strings.Builder
		for _, site := range o.sites(kind, name, func(profile.Site) bool { return true }) {
			fmt.Fprintf(&all, "\n%d in %s at %s:%d, by %v", site.Count, site.Function, site.File, site.Line, functions(site))
		}
		o.t.Fatalf("%s %s: got %d, want %d; the sites are:%s", name, where, got, want, all.String())
	}
	return found
}

func (o outcome) inFunction(call, function string, want int64) []profile.Site {
	o.t.Helper()
	return o.total(profile.KindSyscall, call, "in "+function, want, func(s profile.Site) bool { return s.Function == function })
}

func (o outcome) onLine(kind profile.Kind, name, file, marker string, want int64) []profile.Site {
	o.t.Helper()
	line := testenv.Line(o.t, "testdata/"+file, marker)
	return o.total(kind, name, fmt.Sprintf("at %s:%d", file, line), want,
		func(s profile.Site) bool { return filepath.Base(s.File) == file && s.Line == line })
}

// writes checks the calls from the marked line of a function in sites.c.
func (o outcome) writes(function string, want int64) []profile.Site {
	o.t.Helper()
	o.inFunction("write", function, want)
	return o.onLine(profile.KindSyscall, "write", "sites.c", "// line of "+function+"\n", want)
}

func functions(site profile.Site) (names []string) {
	for _, frame := range site.Stack[:min(len(site.Stack), 20)] {
		names = append(names, frame.Function)
	}
	return names
}

func TestCallingLinesThroughLibc(t *testing.T) {
	onBoth(t, func(r rig) {
		for _, flag := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer", "-static", "-no-pie"} {
			for name, threads := range map[string]int64{"one_thread": 1, "four_threads": 4} {
				r.each(name+flag, func(r rig) {
					o := r.launch(r.c("sites", flag), name)
					o.writes("a", 300*threads)
					o.writes("b", 700*threads)
				})
			}
		}
	})
}

func TestOneRareCallAmongTheFirstTenThousand(t *testing.T) {
	onBoth(t, func(r rig) {
		const n = 14_000 // the rare one comes after two thirds
		o := r.launch(r.c("sites"), "needle", strconv.Itoa(n), "0")
		o.calls("write", tally{count: n + 1})
		equal(r, "bytes", o.Totals.Syscall("write").Bytes, n+1)
		o.inFunction("write", "hot", n)
		equal(r, "sites in rare", len(o.sites(profile.KindSyscall, "write", func(s profile.Site) bool { return s.Function == "rare" })), 1)
	})
}

func TestALineWithAThousandthOfTheCallsAppears(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to go untimed")
	onEBPF(t, func(r rig) {
		const n = 1_000_000
		o := r.launch(r.c("sites"), "needle", strconv.Itoa(n), "20000")
		o.calls("write", tally{count: n + (n-20_000)/1000})
		equal(r, "sites in rare", len(o.sites(profile.KindSyscall, "write", func(s profile.Site) bool { return s.Function == "rare" })), 1)
	})
}

// Under pressure less of each stack is copied, and printf's frames alone are large.
func TestAFloodOfPrintfKeepsItsCaller(t *testing.T) {
	onBoth(t, func(r rig) {
		n := int64(4000)
		if testenv.InGuest() || r.backend == profile.BackendPtrace {
			n = 200
		}
		o := r.launch(r.c("sites"), "stdio_flood", strconv.FormatInt(n, 10))
		o.inFunction("write", "stdio_flood", n)
		equal(r, "sites elsewhere", len(o.sites(profile.KindSyscall, "write", func(s profile.Site) bool { return s.Function != "stdio_flood" })), 0)
	})
}

func TestShortProgramsKeepTheirNames(t *testing.T) {
	onBoth(t, func(r rig) {
		runs := int64(200)
		if testenv.InGuest() {
			runs = 20
		}
		script := fmt.Sprintf(`i=0; while [ $i -lt %d ]; do "$0" once; i=$((i+1)); done`, runs)
		equal(r, "sites", len(r.launch("/bin/sh", "-c", script, r.c("sites")).writes("once", runs)), 1)
	})
}

func TestEachImageAtOneAddressHasItsOwnNames(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("sites", "-no-pie"), "then_exec", r.c("sites", "-no-pie", "-DWRITER=z"))
		o.inFunction("write", "a", 300)
		o.inFunction("write", "z", 300)

		plugin := func(name string) string { return r.c("plugin", "-shared", "-fPIC", "-DWRITER="+name) }
		o = r.launch(r.c("sites"), "plugins", plugin("first"), plugin("other"))
		o.inFunction("write", "first", 10)
		o.inFunction("write", "other", 10)
	})
}

func TestBinaryChangesBeforeTheAttach(t *testing.T) {
	onBoth(t, func(r rig) {
		// Links spare a copy, whose open descriptor a parallel test's fork could hold across our exec.
		for _, replaced := range []bool{false, true} {
			path := filepath.Join(testenv.OpenDir(r), "service")
			must(r, os.Link(r.c("sites"), path))
			target := r.start(path, "on_request").expect("ready")
			must(r, os.Remove(path))
			if replaced {
				must(r, os.Link(r.c("sites", "-no-pie", "-DWRITER=z"), path))
			}
			awaitState(r, target.pid, "S")
			observer := r.attach(target.pid)
			equal(r, "the target's status", target.finish().Status, 0)
			observer.wait().writes("a", 300)
		}
	})
}

func TestFramesBetweenTheCallAndTheUser(t *testing.T) {
	onBoth(t, func(r rig) {
		for name, want := range map[string]struct{ function, caller string }{
			"through_inlining":  {"inlined", "through_inlining"},
			"through_stdio":     {"through_stdio", "main"},
			"through_signal":    {"handler", "through_signal"},
			"on_signal_stack":   {"handler", "main"},
			"through_callback":  {"compare", "through_callback"},
			"through_alloca":    {"with_alloca", "through_alloca"},
			"through_recursion": {"descend", "descend"},
			"through_noreturn":  {"last_words", "through_noreturn"},
		} {
			r.each(name, func(r rig) {
				for _, site := range r.launch(r.c("sites"), name).writes(want.function, 10) {
					if !slices.Contains(functions(site), want.caller) {
						r.Errorf("the stack %v lacks %s", functions(site), want.caller)
					}
				}
			})
		}
		r.each("vdso", func(r rig) {
			r.launch(r.c("calls"), "vdso").onLine(profile.KindSyscall, "clock_gettime", "calls.c", "// CPU clock", 30)
		})
	})
}

func TestStrippedProgramGetsNoWrongName(t *testing.T) {
	onBoth(t, func(r rig) {
		o := r.launch(r.c("sites", "-s"), "one_thread")
		found := o.total(profile.KindSyscall, "write", "at an offset", 1000,
			func(s profile.Site) bool { return strings.HasPrefix(s.Function, "sites+0x") })
		equal(r, "sites", len(found), 2)
	})
}

func TestPathInAnUntouchedPage(t *testing.T) {
	onBoth(t, func(r rig) {
		const path = "/no/such/file"
		holder := filepath.Join(testenv.OpenDir(r), "path")
		must(r, os.WriteFile(holder, []byte(path), 0o644))
		site := r.launch(r.c("sites"), "untouched_path", holder).
			onLine(profile.KindSyscall, "openat", "sites.c", "// line of untouched_path", 1)[0]
		if len(site.Objects) != 1 || site.Objects[0].Name != path && site.Objects[0].Name != profile.UnreadablePath {
			r.Errorf("objects: got %+v, want %s or %s", site.Objects, path, profile.UnreadablePath)
		}
	})
}

var typeArguments = regexp.MustCompile(`\[.*\]`)

func asGoPrints(s profile.Site) string {
	return fmt.Sprintf("%s %s:%d", typeArguments.ReplaceAllString(s.Function, "[...]"), s.File, s.Line)
}

func TestGoLinesAreThoseOfRuntimeCaller(t *testing.T) {
	onBoth(t, func(r rig) {
		for name, flags := range map[string][]string{
			"plain":        nil,
			"stripped":     {"-ldflags=-s -w"},
			"stripped-pie": {"-ldflags=-s -w", "-buildmode=pie"},
		} {
			r.each(name, func(r rig) {
				o := r.launch(testenv.Go(r, "./testdata/gosites", flags...))
				places := strings.Split(strings.TrimSpace(o.Stdout), "\n")
				equal(r, "places", len(places), 4)
				for _, place := range places {
					fields := strings.Split(place, "\t")
					o.total(profile.KindSyscall, "write", "at "+fields[0], number(r, fields[1]),
						func(s profile.Site) bool { return asGoPrints(s) == fields[0] })
				}
			})
		}
	})
}
