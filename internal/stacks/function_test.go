package stacks

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestFunctionNames(t *testing.T) {
	r := newResolver(t, Options{})
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"ring", "shop::Till::ring", true}, {"Till::ring(int)", "shop::Till::ring", true}, {"ring", "bring", false},
		{"ring", "ring_all", false}, {"ring*", "ring_all", true}, {"Till.ring", "a/shop.(*Till).ring", true},
		{"shop.(*Till).ring", "a/shop.(*Till).ring", true}, {"shop.Sum", "a/shop.Sum[go.shape.int]", true},
		{"Till::operator()", "Till::operator()", true}, {"Till::operator<", "Till::operator<<", false},
		{"Till<int>::ring", "shop::Till::ring", true}, {"shop::ring", "shop::(anonymous namespace)::ring", true},
		{"Till::ring", "shop::Till<Vec<T>>::ring", true}, {"Till::ring", "<shop::Till<u8> as shop::Bell<T>>::ring", true},
		{"Door::ring", "<shop::Till as shop::Bell>::ring", false}, {"<Till as Bell>::ring", "<Till as Phone>::ring", false},
	} {
		if got := r.Function(c.pattern).matches(c.name); got != c.want {
			t.Errorf("%q on %q: got %v", c.pattern, c.name, got)
		}
	}
}

func TestAbove(t *testing.T) {
	r := newResolver(t, Options{})
	var whole, short Trace
	trace(t, r, unix.SYS_GETPPID, func(s stop) {
		whole, short = s.space.Unwind(&s.sample), s.space.Unwind(s.copied(32))
	}, testenv.C(t, chain), "plain")
	for name, want := range map[string][2]Answer{
		"inlined": {Yes, Yes}, "main": {Yes, Unsure}, "handler": {No, Unsure}, "getppid": {Yes, Yes},
	} {
		f := r.Function(name)
		first, _ := f.Above(whole)
		second, _ := f.Above(short)
		if got := [2]Answer{first, second}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if f := r.Function("handlr"); f.Modules() != nil || !strings.Contains(f.Hint(), "handler") {
		t.Errorf("got %q and the hint %q", f.Modules(), f.Hint())
	}
}

func TestAboveATailCall(t *testing.T) {
	const source = "testdata/tail.c"
	variants := [][]string{nil, {"-static"}}
	if runtime.GOARCH == "amd64" {
		variants = append(variants, []string{"-fno-plt"}, []string{"-Wl,-z,ibtplt"})
	}
	for _, flags := range variants {
		for _, c := range []struct {
			mode, function string
			want           Answer
		}{
			{"direct", "leaves", Yes}, {"relayed", "leaves", Yes}, {"relayed", "relays", Yes}, {"folded", "folded", Yes},
			{"direct", "relays", No}, {"innocent", "leaves", No}, {"pointer", "leaves", Unsure},
		} {
			r := newResolver(t, Options{})
			got, id := r.Function(c.function).Above(only(t, r, unix.SYS_GETPPID, testenv.C(t, source, flags...), c.mode))
			first := own(r.Frames(id))[0]
			if got != c.want || got == Yes && (first.Function != c.function || c.function == "leaves" && first.Line != testenv.Line(t, source, "line:leaves")) {
				t.Errorf("%q %+v: got %v%s", flags, c, got, describe(r.Frames(id)))
			}
		}
	}
}
