package render

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func TestJSONKeepsNullForWhatWasNotSeen(t *testing.T) {
	p := traced()
	p.Sites[0].Stack = nil
	var out bytes.Buffer
	if err := JSON(&out, p, Options{}); err != nil {
		t.Fatal(err)
	}
	var top map[string]json.RawMessage
	if err := json.Unmarshal(out.Bytes(), &top); err != nil {
		t.Fatal(err)
	}
	for field, phrases := range map[string][]string{
		"backend": {`"ptrace"`}, "duration_ns": {"2000000000"}, "complete": {"true"}, "warnings": {"[]"}, "findings": {"["},
		"totals":     {`"name": "write", "count": 800, "errors": 0, "restarts": 0`, `"cpu_ns": null`, `"minor": 100`, `"switches": null, "interrupts": null`},
		"threads":    {`"pid": 10, "tid": 10, "name": "writer", "syscalls": [`},
		"sites":      {`"kind": "syscall", "name": "write", "count": 800, "estimated": true, "function": "emit", "file": "src/app.c", "line": 12, "stack": []`},
		"toll":       {`"ns": 3000000, "core_share": null, "estimated": true, "at_least": true`},
		"time_split": {"null"},
	} {
		mustHave(t, string(top[field]), phrases...)
	}
}

func TestPprof(t *testing.T) {
	for backend, c := range map[string]struct {
		p    *profile.Profile
		want map[string]int64
	}{
		"ebpf":   {sample(), map[string]int64{"syscall": 1000, "fault": 100, "interrupt": 50, "switch": 20, "signal": 1, "toll": 20e6, "waiting": 1e9}},
		"ptrace": {traced(), map[string]int64{"syscall": 1000, "fault": 0, "signal": 0, "toll": 1e6}},
	} {
		var out bytes.Buffer
		if err := Pprof(&out, c.p); err != nil {
			t.Fatal(err)
		}
		parsed, err := pprof.Parse(&out)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]int64{}
		for _, sample := range parsed.Sample {
			for i, n := range sample.Value {
				got[parsed.SampleType[i].Type] += n
			}
		}
		if d := cmp.Diff(c.want, got); d != "" {
			t.Errorf("%s: %s", backend, d)
		}
		if line := parsed.Sample[0].Location[2].Line[0]; parsed.DefaultSampleType != "syscall" || line.Function.Name != "emit" || line.Line != 12 {
			t.Errorf("%s: got\n%s", backend, parsed)
		}
	}
}

func TestFolded(t *testing.T) {
	for _, c := range []struct {
		p    *profile.Profile
		kind profile.Kind
		want string
	}{
		{sample(), profile.KindSyscall, "main;emit;wrapper;[write] 800\nmain;receive;wrapper;[read] 200\n"},
		{sample(), profile.KindInterrupt, "thread writer;[timer] 50\n"},
		{renamed("a;b\nc"), profile.KindFault, `main;a:b\nc;wrapper;[minor] 100` + "\n"},
	} {
		var out strings.Builder
		if err := Folded(&out, c.p, c.kind); err != nil || out.String() != c.want {
			t.Errorf("got %q, %v; want %q", out.String(), err, c.want)
		}
	}
	if err := Folded(io.Discard, traced(), profile.KindSwitch); err == nil {
		t.Error("an unseen kind passed for an empty one")
	}
}

// FuzzAnyProfile checks that whatever loads can be shown.
func FuzzAnyProfile(f *testing.F) {
	for _, p := range []*profile.Profile{sample(), traced(), withLockedStall("rebuild"), {Backend: profile.BackendEBPF}} {
		var saved bytes.Buffer
		if err := profile.Encode(&saved, p); err != nil {
			f.Fatal(err)
		}
		reader, err := gzip.NewReader(&saved)
		if err != nil {
			f.Fatal(err)
		}
		data, err := io.ReadAll(reader)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := profile.Decode(data)
		if err != nil {
			return
		}
		if err := fault(text(t, p, Options{Stacks: true}) + diffText(t, p, p)); err != nil {
			t.Error(err)
		}
		if part, err := OnlyThreads(p, "w*"); err == nil {
			text(t, part, Options{Per: 3})
		}
		if err := Perfetto(io.Discard, p); (err != nil) != (p.Backend == profile.BackendPtrace) {
			t.Errorf("a timeline of %s: %v", p.Backend, err)
		}
		for _, err := range []error{HTML(io.Discard, p, Options{}), Pprof(io.Discard, p)} {
			if err != nil {
				t.Error(err)
			}
		}
	})
}
