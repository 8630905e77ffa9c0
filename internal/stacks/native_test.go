package stacks

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
	v8 "github.com/ringtoll/ringtoll/internal/stacks/v8"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const chain = "testdata/chain.c"

var plainChain = []string{"inlined", "inner", "outer", "main"}

func wantPlainChain(t *testing.T, r *Resolver, tr Trace) {
	t.Helper()
	for i, f := range wantOwn(t, r, tr, plainChain...) {
		line := testenv.Line(t, chain, "line:"+f.Function)
		if f.Line != line || !strings.HasSuffix(f.File, chain) || f.Inlined != (i == 0) {
			t.Errorf("got %+v, want line %d", f, line)
		}
	}
}

func TestBuildVariants(t *testing.T) {
	for _, flags := range []string{
		"", "-O0", "-fno-omit-frame-pointer", "-no-pie", "-static", "-static-pie", "-gdwarf-4", "-gz", "-flto",
		"-fno-asynchronous-unwind-tables -fno-unwind-tables", "-ffunction-sections -Wl,--gc-sections", "-fno-plt",
	} {
		t.Run(flags, func(t *testing.T) {
			r := newResolver(t, Options{})
			tr := only(t, r, unix.SYS_GETPPID, testenv.C(t, chain, strings.Fields(flags)...), "plain")
			wantPlainChain(t, r, tr)
			if first := r.Frames(tr.ID)[0]; first.Function != "getppid" || tr.Guessed || r.Language(tr.ID) != "c" || len(r.Warnings()) > 0 {
				t.Errorf("got %+v, %+v in %q, warnings %q", tr, first, r.Language(tr.ID), r.Warnings())
			}
		})
	}
}

var frameKinds = []struct {
	mode         string
	number, i386 int
	want         []string
}{
	{"plain", unix.SYS_GETPPID, 64, plainChain},
	{"realigned", unix.SYS_GETPPID, 64, []string{"inlined", "inner", "realigned", "main"}},
	{"signal", unix.SYS_GETPPID, 64, []string{"inlined", "inner", "handler", "interrupted", "main"}},
	{"signal", unix.SYS_RT_SIGRETURN, 119, []string{"interrupted", "main"}},
	{"thread", unix.SYS_GETPPID, 64, []string{"inlined", "inner", "thread"}},
	{"callback", unix.SYS_GETPPID, 64, []string{"inlined", "inner", "compare", "main"}},
	{"vdso", unix.SYS_CLOCK_GETTIME, 403, []string{"clocked", "main"}},
	{"deep", unix.SYS_GETPPID, 64, slices.Concat([]string{"inlined", "inner"}, slices.Repeat([]string{"recurse"}, 1000), []string{"main"})},
}

func TestKindsOfFrame(t *testing.T) {
	for _, flags := range [][]string{nil, {"-static"}} {
		for _, c := range frameKinds {
			t.Run(c.mode+strings.Join(flags, ""), func(t *testing.T) {
				r := newResolver(t, Options{})
				wantOwn(t, r, only(t, r, c.number, testenv.C(t, chain, flags...), c.mode), c.want...)
			})
		}
	}
}

func Test32Bit(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 runs i386 programs")
	}
	testenv.HostOnly(t, "it needs a 32-bit libc")
	program := testenv.C(t, chain, "-m32", "-static", "-idirafter", "/usr/include/x86_64-linux-gnu")
	for _, c := range frameKinds {
		t.Run(c.mode, func(t *testing.T) {
			r := newResolver(t, Options{})
			wantOwn(t, r, only(t, r, c.i386, program, c.mode), c.want...)
		})
	}
}

func TestEveryCallOfAProgramUnwindsToItsStart(t *testing.T) {
	for _, mode := range []string{"thread", "signal"} {
		r := newResolver(t, Options{})
		calls := 0
		trace(t, r, -1, func(s stop) {
			calls++
			if tr := s.space.Unwind(&s.sample); tr.Truncated {
				t.Errorf("%+v%s", tr, describe(r.Frames(tr.ID)))
			}
		}, testenv.C(t, chain), mode)
		if calls < 5 {
			t.Errorf("saw %d calls", calls)
		}
	}
}

func TestStaticLibcIsNotTheUsers(t *testing.T) {
	for _, flags := range [][]string{{"-static"}, {"-static", "-g0"}, {"-static", "-s"}} {
		r := newResolver(t, Options{})
		var last Trace
		trace(t, r, unix.SYS_WRITE, func(s stop) { last = s.space.Unwind(&s.sample) }, testenv.C(t, chain, flags...), "printf")
		frames := r.Frames(last.ID)
		first := slices.IndexFunc(frames, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn })
		if flags[len(flags)-1] != "-s" {
			wantOwn(t, r, last, "printer", "main")
		} else if want := len(frames) - 5; first != want { // printer, main, and three that start the program
			t.Errorf("the first own frame is %d, want %d%s", first, want, describe(frames))
		}
	}
}

func TestOnlyPCAndSP(t *testing.T) {
	for _, flags := range [][]string{nil, {"-O0"}, {"-fno-omit-frame-pointer"}} {
		r := newResolver(t, Options{})
		var tr Trace
		trace(t, r, unix.SYS_GETPPID, func(s stop) {
			s.sample.Regs.Valid = 0
			tr = s.space.Unwind(&s.sample)
		}, testenv.C(t, chain, flags...), "plain")
		if runtime.GOARCH == "amd64" {
			wantPlainChain(t, r, tr)
		} else if got := functions(own(r.Frames(tr.ID))); len(got) < 2 || !slices.Equal(got[:2], []string{"inner", "outer"}) {
			t.Errorf("%q: got %+v%s", flags, tr, describe(r.Frames(tr.ID))) // the line in inner went with the link register
		}
	}
}

func TestCodeWithoutTables(t *testing.T) {
	for _, pointer := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer"} {
		if runtime.GOARCH == "arm64" && pointer == "-fomit-frame-pointer" {
			continue
		}
		r := newResolver(t, Options{})
		tr := only(t, r, unix.SYS_GETPPID, testenv.C(t, chain, "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", pointer), "plain")
		if got := functions(own(r.Frames(tr.ID))); !slices.Equal(got, plainChain[1:]) {
			t.Errorf("%s: got %+v%s", pointer, tr, describe(r.Frames(tr.ID)))
		}
	}
}

func TestMusl(t *testing.T) {
	for _, link := range []string{"-static", "-pie"} {
		program := filepath.Join(t.TempDir(), "chain")
		tool(t, "musl-gcc", "musl-tools", "-O2", "-g", link, "-o", program, chain)
		r := newResolver(t, Options{})
		var last Trace
		trace(t, r, unix.SYS_WRITEV, func(s stop) { last = s.space.Unwind(&s.sample) }, program, "printf")
		if got := functions(own(r.Frames(last.ID))); !slices.Equal(got, []string{"printer", "main"}) {
			t.Errorf("%s: got %+v%s", link, last, describe(r.Frames(last.ID)))
		}
	}
}

func TestShortCopy(t *testing.T) {
	r := newResolver(t, Options{})
	var whole, enough, short Trace
	var allocations float64
	trace(t, r, unix.SYS_GETPPID, func(s stop) {
		whole = s.space.Unwind(&s.sample)
		sample := s.copied(whole.Used)
		enough, short = s.space.Unwind(sample), s.space.Unwind(s.copied(64))
		allocations = testing.AllocsPerRun(100, func() { s.space.Unwind(sample) })
	}, testenv.C(t, chain), "signal")
	if whole.ID == 0 || enough != whole || !short.Truncated || short.Used <= 64 || allocations != 0 {
		t.Errorf("whole %+v, enough %+v, short %+v, %v allocations", whole, enough, short, allocations)
	}
}

func TestInterruptedFrame(t *testing.T) {
	r, program := newResolver(t, Options{}), testenv.C(t, chain)
	id := only(t, r, unix.SYS_GETPPID, program, "signal").ID
	frames, at := r.Frames(id), r.Interrupted(id)
	if at < 2 || frames[at-2].Function != "handler" || r.Interrupted(only(t, r, unix.SYS_GETPPID, program, "plain").ID) != 0 {
		t.Errorf("got %d%s", at, describe(frames))
	}
}

func TestSameIDInEveryProcess(t *testing.T) {
	r, program := newResolver(t, Options{}), testenv.C(t, chain)
	first, second := only(t, r, unix.SYS_GETPPID, program, "plain"), only(t, r, unix.SYS_GETPPID, program, "plain")
	if other := only(t, r, unix.SYS_GETPPID, program, "realigned"); first.ID != second.ID || first.ID == other.ID {
		t.Errorf("got %v and %v for one stack, and %v for another", first.ID, second.ID, other.ID)
	}
}

func TestOwnGlobs(t *testing.T) {
	for pattern, want := range map[string][]string{"out*": {"outer"}, "chain.c": plainChain, "getppid": {"getppid"}} {
		r := newResolver(t, Options{Own: []string{pattern}})
		wantOwn(t, r, only(t, r, unix.SYS_GETPPID, testenv.C(t, chain), "plain"), want...)
	}
}

func TestDemangling(t *testing.T) {
	for _, c := range []struct{ language, compiler, debian, source, flags, want string }{
		{"c++", "g++", "g++", "testdata/names.cc", "-O2 -g", "shop::Till::ring"},
		{"c++", "g++", "g++", "testdata/names.cc", "-O2 -static", "shop::Till::ring"},
		{"c++", "clang++-14", "clang-14", "testdata/names.cc", "-O2 -g", "shop::Till::ring"},
		{"rust", "rustc", "rustc", "testdata/names.rs", "-O -g", "names::shop::Till::ring"},
		{"rust", "rustc", "rustc", "testdata/names.rs", "-O -Csymbol-mangling-version=v0", "names::shop::Till::ring"},
	} {
		t.Run(c.compiler+c.flags, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "names")
			tool(t, c.compiler, c.debian, append(strings.Fields(c.flags), "-o", program, c.source)...)
			r := newResolver(t, Options{})
			tr := only(t, r, unix.SYS_WRITE, program)
			frames := own(r.Frames(tr.ID))
			if tr.Truncated || len(frames) == 0 || frames[0].Function != c.want || r.Language(tr.ID) != c.language {
				t.Fatalf("got %+v in %q%s", tr, r.Language(tr.ID), describe(r.Frames(tr.ID)))
			}
			if line := testenv.Line(t, c.source, "line:ring"); strings.HasSuffix(c.flags, "-g") && frames[0].Line != line {
				t.Errorf("got %+v, want line %d", frames[0], line)
			}
		})
	}
}

// unversioned is a file that does not say which version of V8 it holds.
type unversioned struct{ managed.File }

func (f unversioned) Exported(name string) (managed.Symbol, bool) {
	if strings.Contains(name, "Version") {
		return managed.Symbol{}, false
	}
	return f.File.Exported(name)
}

func TestUnknownNodeIsNamedByItsPerfMap(t *testing.T) {
	testenv.HostOnly(t, "it needs node")
	defer func(all []managed.Detector) { detectors = all }(detectors)
	detectors = []managed.Detector{func(p managed.Process, f managed.File) managed.Runtime { return v8.Detect(p, unversioned{f}) }}
	script, err := filepath.Abs("testdata/script.js")
	check(t, err)
	r := newResolver(t, Options{})
	var traces []Trace
	var mapFile string
	trace(t, r, unix.SYS_WRITE, func(s stop) {
		mapFile = "/tmp/perf-" + filepath.Base(s.space.proc()) + ".map"
		const rdi, x0 = 5, 0
		if fd := s.sample.Regs.General[map[string]int{"amd64": rdi, "arm64": x0}[runtime.GOARCH]]; fd == 1 {
			traces = append(traces, s.space.Unwind(&s.sample))
		}
	}, testenv.Program(t, "node", "nodejs"), "--perf-basic-prof", "--interpreted-frames-native-stack", script)
	r.Tend()
	check(t, os.Remove(mapFile))
	if len(traces) != 1 {
		t.Fatalf("got %d writes", len(traces))
	}
	frames := r.Frames(traces[0].ID)
	want := profile.Frame{Function: "greet", File: script, Line: testenv.Line(t, script, "line:greet"), Module: "[jit]", Origin: profile.OriginOwn}
	if mine := own(frames); len(mine) == 0 || mine[0] != want {
		t.Errorf("want %+v%s", want, describe(frames))
	}
	if language := r.Language(traces[0].ID); language != "" {
		t.Errorf("a script passes for %s", language)
	}
	if hint := r.Hint(traces[0].ID); !strings.Contains(hint, "--perf-basic-prof") {
		t.Errorf("the hint is %q", hint)
	}
}

func BenchmarkUnwind(b *testing.B) {
	for _, mode := range []string{"plain", "deep"} {
		b.Run(mode, func(b *testing.B) {
			var space *Space
			var sample *Sample
			trace(b, newResolver(b, Options{}), unix.SYS_GETPPID, func(s stop) { space, sample = s.space, s.copied(64<<10) }, testenv.C(b, chain), mode)
			b.ReportAllocs()
			for b.Loop() {
				space.Unwind(sample)
			}
		})
	}
}

func TestMuslBeneathASignal(t *testing.T) {
	source := filepath.Join(t.TempDir(), "raise.c")
	check(t, os.WriteFile(source, []byte(`#include <signal.h>
#include <unistd.h>
volatile int sink;
static void handler(int signal) { sink = getppid(); }
__attribute__((noinline)) void poke(void) { sink = raise(SIGUSR1); }
int main(void) { signal(SIGUSR1, handler); poke(); return sink = 0; }`), 0o600))
	tool(t, "musl-gcc", "musl-tools", "-O2", "-g", "-o", source+".out", source)
	r := newResolver(t, Options{})
	if got := functions(own(r.Frames(only(t, r, unix.SYS_GETPPID, source+".out", "").ID))); !slices.Equal(got, []string{"handler", "poke", "main"}) {
		t.Errorf("got %q", got)
	}
}
