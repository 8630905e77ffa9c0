package stacks

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func wantOffsetsOnly(t *testing.T, r *Resolver, tr Trace, module, warning string) {
	t.Helper()
	frames := own(r.Frames(tr.ID))
	for _, f := range frames {
		if !strings.HasPrefix(f.Function, module+"+0x") || f.File != "" {
			t.Errorf("got %+v, want only an offset", f)
		}
	}
	if got := strings.Join(r.Warnings(), "\n"); len(frames) == 0 || !strings.Contains(got, warning) || warning == "" && got != "" {
		t.Errorf("got %d own frames and the warnings %q, want %q", len(frames), got, warning)
	}
}

func TestStrippedProgramGetsOffsets(t *testing.T) {
	// One exported function lies before the others, to tempt a search for the nearest symbol.
	program := testenv.C(t, chain, "-s", "-Wl,--export-dynamic-symbol=_start")
	r := newResolver(t, Options{})
	wantOffsetsOnly(t, r, only(t, r, unix.SYS_GETPPID, program, "plain"), filepath.Base(program), "")
}

func TestSeparateDebugFiles(t *testing.T) {
	const byID = "debug/.build-id/ab/cdef0123456789.debug"
	for _, c := range []struct {
		name, buildID, place string
		link, stale          bool
	}{
		{"build id", "0xabcdef0123456789", byID, false, false},
		{"link", "0xabcdef0123456789", "bin/.debug/symbols", true, false},
		{"link and checksum", "none", "bin/symbols", true, false},
		{"link into the directory", "none", "debug/symbols", true, false},
		{"another build's id", "0xabcdef0123456789", byID, false, true},
		{"another build's checksum", "none", "bin/symbols", true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			testenv.HostOnly(t, "it needs objcopy")
			dir, built := t.TempDir(), testenv.C(t, chain, "-Wl,--build-id="+c.buildID)
			program, debug := copyTo(t, built, dir+"/bin/app"), copyTo(t, built, dir+"/"+c.place)
			tool(t, "objcopy", "binutils", "--only-keep-debug", "--compress-debug-sections", debug)
			tool(t, "objcopy", "binutils", "--strip-all", program)
			if c.link {
				tool(t, "objcopy", "binutils", "--add-gnu-debuglink", debug, program)
			}
			if c.stale {
				copyTo(t, testenv.C(t, chain, "-O0"), debug)
			}
			r := newResolver(t, Options{DebugDirs: []string{dir + "/debug"}})
			if tr := only(t, r, unix.SYS_GETPPID, program, "plain"); c.stale {
				wantOffsetsOnly(t, r, tr, "app", "another build")
			} else {
				wantPlainChain(t, r, tr)
			}
		})
	}
}

func TestDWARFSharedByDwz(t *testing.T) {
	testenv.HostOnly(t, "it needs dwz")
	dir, built := t.TempDir(), testenv.C(t, chain)
	program := copyTo(t, built, dir+"/app")
	tool(t, "dwz", "dwz", "-m", dir+"/shared.debug", program, copyTo(t, built, dir+"/other"))
	r := newResolver(t, Options{})
	wantPlainChain(t, r, only(t, r, unix.SYS_GETPPID, program, "plain"))
}

func TestReplacedBeforeTheAttach(t *testing.T) {
	program := copyTo(t, testenv.C(t, chain), t.TempDir()+"/app")
	other := testenv.C(t, chain, "-O0")
	r := newResolver(t, Options{})
	var tr Trace
	trace(t, newResolver(t, Options{}), unix.SYS_GETPPID, func(s stop) {
		check(t, os.Remove(program))
		copyTo(t, other, program)
		space, err := r.SpaceOf(s.pid)
		check(t, err)
		tr = space.Unwind(&s.sample)
	}, program, "plain")
	wantPlainChain(t, r, tr)
}

// afterDeath returns what a collector has when it hears of a process that is gone already.
func afterDeath(t testing.TB, program, mode string) (mappings []Mapping, sample *Sample) {
	trace(t, newResolver(t, Options{}), unix.SYS_GETPPID, func(s stop) {
		_, text, err := readMaps(s.space.proc())
		check(t, err)
		mappings, sample = parseMaps(text), s.copied(8192)
	}, program, mode)
	return mappings, sample
}

func spaceWith(r *Resolver, mappings []Mapping) *Space {
	space := r.NewSpace(-1)
	space.lastIDs = &owner{uid: os.Geteuid(), gid: os.Getegid()}
	for _, m := range mappings {
		space.Map(m)
	}
	return space
}

func TestDeadProcess(t *testing.T) {
	built, other := testenv.C(t, chain), testenv.C(t, chain, "-O0")
	program := copyTo(t, built, t.TempDir()+"/app")
	mappings, sample := afterDeath(t, program, "plain")

	held, overwritten, emptied := newResolver(t, Options{}), newResolver(t, Options{}), newResolver(t, Options{})
	overwritten.store.choose = func() holding { return mapped }
	emptied.store.choose = overwritten.store.choose
	copier := newResolver(t, Options{})
	kept := spaceWith(copier, mappings)
	space := spaceWith(held, mappings).Fork(-2)
	lateNames, lateWalk := spaceWith(overwritten, mappings).Unwind(sample), spaceWith(emptied, mappings)
	check(t, os.Rename(program, program+".old"))
	copyTo(t, other, program)
	wantPlainChain(t, held, space.Unwind(sample))

	replaced := newResolver(t, Options{})
	wantOffsetsOnly(t, replaced, spaceWith(replaced, mappings).Unwind(sample), "app", "deleted or replaced")

	check(t, os.Rename(program+".old", program))
	copyTo(t, other, program)
	wantOffsetsOnly(t, overwritten, lateNames, "app", "overwritten")

	check(t, os.Truncate(program, 0))
	wantOffsetsOnly(t, emptied, lateWalk.Unwind(sample), "app", "cut short")
	wantPlainChain(t, copier, kept.Unwind(sample))
}

func TestNoFileIsKeptMapped(t *testing.T) {
	for name, way := range map[string]holding{"copied": copied, "borrowed": borrowed, "mapped until deleted": mapped} {
		t.Run(name, func(t *testing.T) {
			program := copyTo(t, testenv.C(t, chain), t.TempDir()+"/app")
			mappings, sample := afterDeath(t, program, "plain")
			r := New(Options{})
			defer r.Close()
			r.store.choose = func() holding { return way }
			tr := spaceWith(r, mappings).Unwind(sample)
			check(t, os.Remove(program))
			r.Tend()
			own, err := os.ReadFile("/proc/self/maps")
			if err != nil || strings.Contains(string(own), program) {
				t.Errorf("the deleted program is still mapped (%v)", err)
			}
			wantPlainChain(t, r, tr)
		})
	}
}

func TestCopiesStayWithinTheirBudget(t *testing.T) {
	built := testenv.C(t, chain)
	r := newResolver(t, Options{})
	var traces []Trace
	for range 8 {
		program := copyTo(t, built, t.TempDir()+"/app")
		check(t, os.Truncate(program, maxCopy))
		mappings, sample := afterDeath(t, program, "plain")
		traces = append(traces, spaceWith(r, mappings).Unwind(sample))
		check(t, os.Remove(program))
		if r.store.copiedBytes > copyBudget {
			t.Fatalf("%d bytes are held", r.store.copiedBytes)
		}
	}
	for _, tr := range traces {
		wantPlainChain(t, r, tr)
	}
}

func TestCodeInSeveralSegments(t *testing.T) {
	program := testenv.C(t, chain, "-no-pie", "-Wl,--section-start=.text=0x800000")
	mappings, sample := afterDeath(t, program, "plain")
	if mappings[0].Path != mappings[1].Path {
		t.Fatalf("the program has one segment of code: %+v", mappings)
	}
	r := newResolver(t, Options{})
	wantPlainChain(t, r, spaceWith(r, slices.Delete(mappings, 1, 2)).Unwind(sample))
}

func TestMapReplacesWhatItOverlaps(t *testing.T) {
	r := newResolver(t, Options{})
	rapid.Check(t, func(t *rapid.T) {
		const size = 32
		space := r.NewSpace(-1)
		var want [size]string
		for range rapid.IntRange(1, 8).Draw(t, "mappings") {
			start := rapid.Uint64Range(0, size-1).Draw(t, "start")
			m := Mapping{Start: start, End: rapid.Uint64Range(start, size).Draw(t, "end"), Offset: start * 100, Path: rapid.SampledFrom([]string{"/no/a", "/no/b"}).Draw(t, "path")}
			before, fork := slices.Collect(space.regions.all()), space.Fork(-2)
			space.Map(m)
			if !slices.Equal(before, slices.Collect(fork.regions.all())) {
				t.Fatal("a fork changed with its parent")
			}
			for addr := m.Start; addr < m.End; addr++ {
				want[addr] = fmt.Sprint(m.Path, m.Offset+addr-m.Start)
			}
		}
		for addr := range uint64(size) {
			got := ""
			if s := space.locationAt(addr); s != nil {
				got = fmt.Sprint(s.image.path, s.addr)
			}
			if got != want[addr] {
				t.Fatalf("at %d: got %q, want %q", addr, got, want[addr])
			}
		}
	})
}

func TestStoredStacksAreBounded(t *testing.T) {
	r := newResolver(t, Options{})
	r.stackBytes = maxStackBytes + 1
	if id, cut := r.intern(make([]byte, 4000)); !cut || len(r.Frames(id)) != shortDepth || len(r.Warnings()) != 1 {
		t.Errorf("kept %d frames, with the warnings %q", len(r.Frames(id)), r.Warnings())
	}
}

// FuzzCorruptProgram overwrites parts of a real program's sections and of its stack.
func FuzzCorruptProgram(f *testing.F) {
	type victim struct {
		data     []byte
		parts    [][2]uint64
		mappings []Mapping
		sample   *Sample
	}
	var victims []victim
	for _, program := range []string{testenv.C(f, chain), testenv.Go(f, goChain, "-ldflags=-s -w")} {
		data, err := os.ReadFile(program)
		check(f, err)
		file, err := elf.Open(program)
		check(f, err)
		v := victim{data: data, parts: [][2]uint64{{0, 1024}, {uint64(len(data)) - 2560, 2560}}}
		for _, s := range file.Sections {
			if s.Type != elf.SHT_NOBITS && s.FileSize > 0 {
				v.parts = append(v.parts, [2]uint64{s.Offset, s.FileSize})
			}
		}
		file.Close()
		v.mappings, v.sample = afterDeath(f, program, "plain")
		for part := range v.parts {
			f.Add(uint8(len(victims)), uint8(part), uint32(part*7), []byte("\xff\xff\xff\x7f\x01"), []byte{})
		}
		victims = append(victims, v)
	}
	f.Fuzz(func(t *testing.T, which, part uint8, at uint32, patch, stack []byte) {
		v := victims[int(which)%len(victims)]
		data, sample, p := slices.Clone(v.data), *v.sample, v.parts[int(part)%len(v.parts)]
		copy(data[p[0]+uint64(at)%p[1]:], patch)
		sample.Stack = slices.Clone(sample.Stack)
		copy(sample.Stack, stack)
		r := newResolver(t, Options{})
		space := spaceWith(r, v.mappings)
		*space.main = *r.newImage(space.main.path, data)
		tr := space.Unwind(&sample)
		_, id := r.Function("outer").Above(tr)
		r.Language(id)
		r.Background(id)
		if names := functions(r.Frames(id)); len(names) == 0 || slices.Contains(names, "") {
			t.Errorf("got the names %q", names)
		}
	})
}

func FuzzMaps(f *testing.F) {
	f.Add([]byte("400000-401000 r-xp 00001000 fd:01 12    /a b (deleted)\n7f00-7f80 rwxp 00000000 00:00 0 \n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var last uint64
		for _, m := range parseMaps(text) {
			if m.Start < last || m.End <= m.Start {
				t.Fatalf("%+v is out of order", m)
			}
			last = m.End
		}
	})
}
