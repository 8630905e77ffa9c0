package trace

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// Real calls are decoded in record/stream.

// withCommands returns a call's signature, and those of its commands.
func withCommands(convention abi.ABI, name string) []*event.Signature {
	s := newSignature(convention, name, style{shownBytes: 8, fetchedBytes: 16})
	return append([]*event.Signature{s}, slices.Collect(maps.Values(s.Commands))...)
}

func TestDeclarationsFitTheirLimits(t *testing.T) {
	known := callNames()
	for _, name := range abi.Declared() {
		if !slices.Contains(known, name) {
			t.Errorf("%s is no syscall", name)
		}
		for convention := abi.X86_64; convention <= abi.ARM; convention++ {
			if _, exists := abi.Number(convention, name); exists {
				checkLimits(t, convention, name)
			}
		}
	}
}

func checkLimits(t *testing.T, convention abi.ABI, name string) {
	declared, _ := abi.SignatureOf(convention, name)
	all := withCommands(convention, name)
	if len(all) != 1+len(declared.Commands) {
		t.Errorf("%s has a command that is no constant", name)
	}
	if slices.ContainsFunc(declared.Params, func(p abi.Param) bool { return p.Arg > 5 || p.Paired && p.Arg == 5 }) {
		t.Errorf("%s has too many arguments on %s", name, convention)
	}
	for i, s := range all {
		if len(s.FDs) > event.MaxDescriptors || len(s.Fetches) > event.MaxFetches {
			t.Errorf("%s has too many descriptors or fetches", name)
		}
		for _, f := range s.Fetches {
			if f.Size == 0 || f.Unit > math.MaxUint8 || f.Early && f.Size > event.MaxEarlyBytes || i > 0 && (f.Early || f.Room != event.Source{}) {
				t.Errorf("%s on %s: the eBPF program cannot make the fetch %+v", name, convention, f)
			}
		}
	}
}

func TestExpressions(t *testing.T) {
	probes := strings.Fields("openat read futex connect stat fstat kill syscall_9999")
	for expressions, want := range map[string]string{
		"trace=openat,read":       "openat read",
		"openat; trace=READ":      "openat read",
		"trace=file":              "openat stat",
		"%network":                "connect",
		"trace=net, signal":       "connect kill",
		"stat":                    "stat",
		"%stat":                   "stat fstat",
		"!futex":                  "openat read connect stat fstat kill syscall_9999",
		`trace=\!futex,%desc`:     "stat kill syscall_9999",
		"desc,!read":              "openat connect fstat",
		"desc; !read,openat":      "connect fstat",
		"/^f.*[xt]$":              "futex fstat",
		"?nonesuch,kill":          "kill",
		"none":                    "",
		"!all":                    "",
		"all,!file,!desc,!signal": "futex syscall_9999",
		"9999":                    "syscall_9999",
	} {
		var f Filter
		for expression := range strings.SplitSeq(expressions, ";") {
			if err := f.Add(expression); err != nil {
				t.Fatal(err)
			}
		}
		got := slices.DeleteFunc(slices.Clone(probes), func(name string) bool { return f.signature(abi.Native, name) == nil })
		if strings.Join(got, " ") != want || f.selectsUnnamed() != strings.Contains(want, "9999") {
			t.Errorf("%s: got %q and unnamed %t, want %q", expressions, got, f.selectsUnnamed(), want)
		}
	}
}

func TestPathsMatchAsUsersMeanThem(t *testing.T) {
	open := &event.Call{Signature: newSignature(abi.Native, "openat", style{})}
	open.Descriptors[0], open.Memory[0] = descriptor.Object{Kind: descriptor.File, Name: "/etc"}, []byte("app/main.conf")
	send := &event.Call{Signature: newSignature(abi.Native, "write", style{})}
	send.Descriptors[0] = descriptor.Object{Kind: descriptor.TCP, Name: "10.0.0.1:80->10.0.0.2:4000"}
	for _, c := range []struct {
		call    *event.Call
		pattern string
		want    bool
	}{
		{open, "/etc/app/main.conf", true}, {open, "main.conf", true}, {open, "/etc/*", true}, {open, "/etc", false},
		{open, "/main.conf", false}, {send, "*:80", true}, {send, "10.0.0.2:4000", true}, {send, "*:400", false},
	} {
		if got := (&Filter{Paths: []string{c.pattern}}).keepsPaths(c.call); got != c.want {
			t.Errorf("%s on %s: got %t", c.pattern, c.call.Name, got)
		}
	}
}

func TestDurations(t *testing.T) {
	for ns, want := range map[int64]string{
		0: "0 ns", 999: "999 ns", 1050: "1.05 µs", 12_349: "12.3 µs", 999_999: "999 µs", 2_801e6: "2.80 s", 7200e9: "7200 s",
	} {
		if got := string(appendDuration(nil, ns)); got != want {
			t.Errorf("%d: got %q, want %q", ns, got, want)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{"trace=!%file,?x,/a(", "signal=!9,usr1", "=", "!", "s=-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		if err := new(Filter).Add(expression); err != nil && !strings.HasPrefix(err.Error(), "-e ") {
			t.Errorf("the error does not name the flag: %v", err)
		}
	})
}

// Whatever a target puts in its memory and its names, each call gives one line of plain text.
func FuzzCallsStayText(f *testing.F) {
	// One run takes a part of the calls, so that it is quick.
	const parts = 32
	for part := range uint8(parts) {
		f.Add(part, []byte("\x01\x00\x1b[2J\n\"\\\xff\u202e\u009b"), uint64(1)<<63, int64(-2))
		f.Add(part, bytes.Repeat([]byte{0xff}, 200), ^uint64(0), int64(1))
		f.Add(part, []byte{}, uint64(0), int64(-512))
		f.Add(part, []byte("\x0a\x00short"), uint64(9), int64(0))
		f.Add(part, bytes.Repeat([]byte{20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}, 16), uint64(1), int64(3))
	}
	var all []*event.Signature
	for _, name := range abi.Declared() {
		if all = append(all, withCommands(abi.Native, name)...); slices.Contains(abi.Names(abi.I386), name) {
			all = append(all, withCommands(abi.I386, name)...)
		}
	}
	f.Fuzz(func(t *testing.T, part uint8, memory []byte, arg uint64, ret int64) {
		calls := all[int(part%parts)*len(all)/parts : int(part%parts+1)*len(all)/parts]
		for _, asJSON := range []bool{false, true} {
			var out bytes.Buffer
			printer := NewPrinter(&out, &Filter{}, Output{Format: map[bool]string{true: "json"}[asJSON]})
			printer.Begin(time.Unix(1e9, 0), nil)
			memory = memory[:min(len(memory), 300)]
			for _, signature := range calls {
				c := &event.Call{Event: event.Event{Thread: string(memory)}, Signature: signature, Ret: ret}
				for i := range c.Args {
					c.Args[i], c.Descriptors[i].Name = arg, string(memory)
				}
				for i, f := range c.Fetches {
					c.Memory[i] = memory[:min(len(memory), f.Size)]
				}
				printer.Call(c)
			}
			if lost, err := printer.Close(); lost != 0 || err != nil {
				t.Fatal(lost, err)
			}
			lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
			if len(lines) != len(calls) {
				t.Fatalf("%d lines for %d calls", len(lines), len(calls))
			}
			for _, line := range lines {
				if asJSON && !json.Valid([]byte(line)) || strings.ContainsFunc(line, func(r rune) bool { return r <= 0xffff && !unicode.IsPrint(r) }) {
					t.Fatalf("bad line %q", line)
				}
			}
		}
	})
}

func BenchmarkPrintWrite(b *testing.B) {
	c := &event.Call{Event: event.Event{PID: 1234, TID: 1235, Thread: "server"}, Signature: newSignature(abi.Native, "write", style{}), Ret: 1, DurationNS: 480}
	c.Args, c.Descriptors[0] = [6]uint64{3, 0x7ffc12345678, 1}, descriptor.Object{Kind: descriptor.File, Name: "/var/log/app.log"}
	for name, format := range map[string]format{"text": textFormat{clock: &clock{}}, "json": &jsonFormat{clock: &clock{}}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for line := []byte{}; b.Loop(); {
				line = format.call(line[:0], c)
			}
		})
	}
}
