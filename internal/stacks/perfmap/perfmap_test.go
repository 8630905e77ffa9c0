package perfmap

import (
	"maps"
	"strings"
	"testing"
)

var sample = "10 10 old\n0x0000000000000018 0x4 new one\r\nnonsense\n30 1 " + strings.Repeat("x", 2*maxLine) + "\n40 8 after\n50 8 unfinish"

func TestLookup(t *testing.T) {
	got := Lookup(strings.NewReader(sample), []uint64{0x50, 0x10, 0x18, 0x1c, 0x20, 0x40})
	if want := map[uint64]string{0x10: "old", 0x18: "new one", 0x1c: "old", 0x40: "after"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDescribe(t *testing.T) {
	for name, want := range map[string]Function{
		"JS:*serve /my app/a.js:12:3":                      {"serve", "/my app/a.js", 12, false},
		"JS:o*spin /a.js:7:14":                             {"spin", "/a.js", 7, false},
		"JS:*'spin /a.js:7:14":                             {"spin", "/a.js", 7, false},
		"JS:o+' /a.js:1:1":                                 {"(anonymous)", "/a.js", 1, false},
		"JS:open /a.js:2:1":                                {"open", "/a.js", 2, false},
		"JS:~ file:///app/a.mjs:1:1":                       {"(anonymous)", "/app/a.mjs", 1, false},
		"LazyCompile:~get size node:fs:9":                  {"get size", "node:fs", 9, true},
		"py::Till.ring:/app/till.py":                       {"Till.ring", "/app/till.py", 0, false},
		"py::run:/usr/lib/python3.12/threading.py":         {"run", "/usr/lib/python3.12/threading.py", 0, true},
		"void java.io.FileOutputStream.write(byte[])":      {Name: "void java.io.FileOutputStream.write(byte[])", Runtime: true},
		"void shop.Till.ring(java.lang.String, java.io.X)": {Name: "void shop.Till.ring(java.lang.String, java.io.X)"},
	} {
		if got := Describe(name); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func FuzzLookup(f *testing.F) {
	f.Add("10 10 JS:*serve /a.js:12:3\n0x18 0x4 py::f:/a.py\n", uint64(0x18))
	f.Fuzz(func(t *testing.T, text string, addr uint64) {
		for at, name := range Lookup(strings.NewReader(text), []uint64{addr}) {
			if Describe(name); at != addr || name == "" || !strings.Contains(text, name) {
				t.Errorf("got %q at %#x", name, at)
			}
		}
	})
}
