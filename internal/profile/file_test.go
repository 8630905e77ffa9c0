package profile

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func small() *Profile {
	write, main := Frame{Function: "write", Module: "libc.so.6"}, Frame{Function: "main", File: "a.c", Line: 3}
	return &Profile{
		Backend: BackendPtrace, Complete: true,
		Totals: Counts{Syscalls: []Syscall{{Name: "write", Count: 3}}, Signals: []Signal{}},
		Sites:  []Site{{Kind: KindSyscall, Count: 2, Stack: []Frame{write, main}}, {Kind: KindFault, Count: 1, Stack: []Frame{main}}},
	}
}

func encoded(t testing.TB) (compressed, plain []byte) {
	var saved bytes.Buffer
	if err := Encode(&saved, small()); err != nil {
		t.Fatal(err)
	}
	plain, err := decompress(saved.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return saved.Bytes(), plain
}

func TestRoundTripTellsUnseenFromNone(t *testing.T) {
	compressed, plain := encoded(t)
	for name, data := range map[string][]byte{"as saved": compressed, "unzipped": plain, "with a BOM": append([]byte("\ufeff"), plain...)} {
		got, err := Decode(data)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(small(), got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestBadFilesSayWhatIsWrong(t *testing.T) {
	compressed, plain := encoded(t)
	edit := func(from, to string) []byte { return bytes.Replace(plain, []byte(from), []byte(to), 1) }
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":            {nil, "not a ringtoll profile"},
		"other JSON":       {[]byte(`{"version": 7}`), "not a ringtoll profile"},
		"truncated":        {compressed[:len(compressed)-9], "truncated"},
		"truncated JSON":   {plain[:len(plain)/2], "truncated"},
		"newer":            {edit(`"version":2`, `"version":3`), "upgrade ringtoll"},
		"newer and unlike": {[]byte(`{"format":"ringtoll-profile","version":3,"profile":[]}`), "upgrade ringtoll"},
		"empty threads":    {[]byte(`{"format":"ringtoll-profile","version":1,"profile":{"threads":[` + strings.Repeat("{},", 1<<20) + `{}]}}`), "more entries"},
		"dangling frame":   {edit(`[[0,1]`, `[[0,9]`), "damaged"},
	} {
		if _, err := Decode(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(MaxFileBytes + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("a huge file: %v", err)
	}

	var member bytes.Buffer
	zipped := gzip.NewWriter(&member)
	if _, err := io.CopyN(zipped, file, 1<<20); err != nil || zipped.Close() != nil {
		t.Fatal(err)
	}
	if _, err := Decode(bytes.Repeat(member.Bytes(), 300)); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("a small file that unpacks to a huge one: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	compressed, plain := encoded(f)
	f.Add(compressed)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Decode(data)
		if err != nil {
			return
		}
		var again bytes.Buffer
		if Encode(&again, p) != nil {
			return // JSON can spell times that Go will not write
		}
		if _, err := Decode(again.Bytes()); err != nil {
			t.Errorf("what was opened and saved again does not open: %v", err)
		}
	})
}

func TestAddSharesNoMemory(t *testing.T) {
	one := Counts{
		Syscalls: []Syscall{{Name: "read", Count: 2, CPUNS: new(int64(5)), MaxNS: new(int64(4)), Errnos: map[string]int64{"EIO": 1}, Latency: []int64{0, 2}}},
		Faults:   &Faults{Minor: 1},
	}
	var sum Counts
	sum.Add(&one)
	sum.Add(&one)
	want := Counts{
		Syscalls: []Syscall{{Name: "read", Count: 4, CPUNS: new(int64(10)), MaxNS: new(int64(4)), Errnos: map[string]int64{"EIO": 2}, Latency: []int64{0, 4}}},
		Faults:   &Faults{Minor: 2},
	}
	if diff := cmp.Diff(want, sum); diff != "" || *one.Syscalls[0].CPUNS != 5 || one.Faults.Minor != 1 {
		t.Errorf("the addend is now %+v, and the sum differs: %s", one, diff)
	}
}
