package stacks

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const goChain = "./testdata/gochain"

func buildWithCgo(t *testing.T, source string, flags ...string) string {
	testenv.Program(t, "gcc", "gcc")
	t.Setenv("CGO_ENABLED", "1")
	program := filepath.Join(t.TempDir(), "program")
	tool(t, "go", "golang", slices.Concat([]string{"build", "-buildvcs=false", "-o", program}, flags, []string{source})...)
	return program
}

func TestGoAgreesWithItsRuntime(t *testing.T) {
	for _, flags := range [][]string{
		nil, {"-ldflags=-s -w"}, {"-buildmode=pie", "-ldflags=-s -w"},
		{"-ldflags=-s -w -linkmode=external"}, {"-buildmode=pie", "-ldflags=-s -w -linkmode=external"},
	} {
		name := strings.Join(flags, " ")
		t.Run(name, func(t *testing.T) {
			var program string
			if strings.Contains(name, "external") {
				program = buildWithCgo(t, goChain, flags...)
			} else {
				program = testenv.Go(t, goChain, flags...)
			}
			r := newResolver(t, Options{})
			var tr Trace
			want := trace(t, r, unix.SYS_GETPPID, func(s stop) { tr = s.space.Unwind(s.copied(4096)) }, program, "plain")
			mine := wantOwn(t, r, tr, "main.mark", "main.inlined", "main.till.ring", "main.main")
			frames, got := r.Frames(tr.ID), ""
			for _, f := range frames[slices.Index(frames, mine[1]):] {
				got += fmt.Sprintf("%s %s:%d\n", f.Function, f.File, f.Line)
			}
			if got != want || !mine[1].Inlined || r.Language(tr.ID) != "go" || r.Background(tr.ID) {
				t.Errorf("the runtime says\n%sgot%s", want, describe(frames))
			}
		})
	}
}

func TestGoStackSwitches(t *testing.T) {
	for _, mode := range []string{"allocate", "grow"} {
		if mode == "grow" && runtime.GOARCH != "amd64" {
			continue
		}
		r := newResolver(t, Options{})
		var traces []Trace
		trace(t, r, unix.SYS_MMAP, func(s stop) { traces = append(traces, s.space.Unwind(&s.sample)) }, testenv.Go(t, goChain), mode)
		if !slices.ContainsFunc(traces, func(tr Trace) bool {
			names := functions(own(r.Frames(tr.ID)))
			return !tr.Truncated && len(names) >= 2 && names[0] == "main."+mode && names[len(names)-1] == "main.main"
		}) {
			t.Errorf("no mmap is traced back to %s; the last is%s", mode, describe(r.Frames(traces[len(traces)-1].ID)))
		}
	}
}

func TestGoVforkHasItsCaller(t *testing.T) {
	r := newResolver(t, Options{})
	var forks []Trace
	trace(t, r, unix.SYS_CLONE, func(s stop) {
		if tr := s.space.Unwind(&s.sample); r.Frames(tr.ID)[0].Function == "syscall.rawVforkSyscall" {
			forks = append(forks, tr)
		}
	}, testenv.Go(t, goChain), "spawn")
	if len(forks) == 0 {
		t.Fatal("no fork was seen")
	}
	wantOwn(t, r, forks[0], "main.main")
}

func TestStrippedCgoShimIsNotTheUsers(t *testing.T) {
	r := newResolver(t, Options{})
	var clones []Trace
	trace(t, r, unix.SYS_RT_SIGPROCMASK, func(s stop) { clones = append(clones, s.space.Unwind(&s.sample)) }, buildWithCgo(t, "./testdata/gocgo", "-ldflags=-s -w"))
	for _, tr := range clones {
		if mine := own(r.Frames(tr.ID)); len(mine) > 0 && !strings.HasPrefix(mine[0].Function, "main.") {
			t.Errorf("got%s", describe(r.Frames(tr.ID)))
		}
	}
	if len(clones) == 0 {
		t.Error("the runtime's shim made no call")
	}
}

func TestCBeneathGo(t *testing.T) {
	r := newResolver(t, Options{})
	var tr Trace
	trace(t, r, unix.SYS_GETPPID, func(s stop) { tr = s.space.Unwind(&s.sample) }, buildWithCgo(t, "./testdata/gocgo"))
	wantOwn(t, r, tr, "from_c", "main.fromGo", "main.main")
}

func TestGoBackground(t *testing.T) {
	r := newResolver(t, Options{})
	monitor, idle := false, false
	trace(t, r, -1, func(s stop) {
		id := s.space.Unwind(s.copied(8192)).ID
		frames := r.Frames(id)
		monitor = monitor || slices.Contains(functions(frames), "runtime.mstart1") && r.Background(id)
		idle = idle || slices.Contains(functions(frames), "runtime.findRunnable") && r.Background(id)
		if slices.Contains(functions(frames), "runtime.osinit") && r.Background(id) {
			t.Errorf("start-up counts as background:%s", describe(frames))
		}
	}, testenv.Go(t, goChain), "idle")
	if !monitor || !idle {
		t.Errorf("marked as background: a new thread %v, the idle scheduler %v", monitor, idle)
	}
}

func TestGoOrigin(t *testing.T) {
	im := &image{modules: lazy[*goModules]{true, &goModules{"shop", []string{"gopkg.in/yaml.v3", "shop/plugin"}}}}
	for function, want := range map[string]profile.Origin{
		"main.main":                       profile.OriginOwn,
		"shop/till.(*Till).Ring":          profile.OriginOwn,
		"shop.Sum[go.shape.struct{a/b.C}": profile.OriginOwn,
		"shop/till_test.TestRing":         profile.OriginOwn,
		"shop/plugin.Load":                profile.OriginLibrary,
		"gopkg.in/yaml%2ev3.Marshal":      profile.OriginLibrary,
		"net/http.(*conn).serve":          profile.OriginRuntime,
		"gosave_systemstack_switch":       profile.OriginRuntime,
	} {
		if got := im.goOrigin(function); got != want {
			t.Errorf("%s: got %s, want %s", function, got, want)
		}
	}
}
