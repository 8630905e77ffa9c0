package stacks

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestGoroutinesOfThisProcess(t *testing.T) {
	var lock sync.Mutex
	lock.Lock()
	const waiters = 5
	var ended sync.WaitGroup
	_, _, line, _ := runtime.Caller(0)
	for range waiters {
		ended.Go(func() { lock.Lock(); defer lock.Unlock() })
	}
	r := newResolver(t, Options{})
	space, err := r.SpaceOf(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	var found []LiveGoroutine
	for deadline := time.Now().Add(time.Minute); len(found) != waiters; {
		list, whole, err := space.Goroutines(deadline)
		if err != nil || !whole {
			t.Fatalf("%v; found %d waiters", err, len(found))
		}
		found = slices.DeleteFunc(list, func(g LiveGoroutine) bool {
			return g.State != GoroutineParked || g.Object == 0 ||
				!slices.ContainsFunc(r.Frames(g.Stack), func(f profile.Frame) bool { return f.Origin == profile.OriginOwn && f.Line == line+2 })
		})
	}
	for _, g := range found {
		if creator := r.Frames(g.Creator)[0].Function; g.Moved() || g.Object != found[0].Object || g.Parent == 0 || creator != "sync.(*WaitGroup).Go" {
			t.Errorf("%+v, started by %s", g, creator)
		}
	}
	lock.Unlock()
	if ended.Wait(); !found[0].Moved() {
		t.Error("a goroutine that has run has not moved")
	}
}

func TestGoroutinesOfStrippedPrograms(t *testing.T) {
	testenv.HostOnly(t, "it builds with cgo")
	const source = "./testdata/goparked"
	for _, program := range []string{
		testenv.Go(t, source, "-buildmode=pie", "-ldflags=-s -w"),
		buildWithCgo(t, source, "-buildmode=pie", "-ldflags=-s -w -linkmode=external"),
	} {
		r, pid := newResolver(t, Options{}), testenv.Start(t, exec.Command(program)).Process.Pid
		testenv.Eventually(t, "three goroutines wait in main.send", func() bool {
			space, err := r.SpaceOf(pid)
			if err != nil {
				return false
			}
			list, _, _ := space.Goroutines(time.Now().Add(testenv.Patience))
			return len(slices.DeleteFunc(list, func(g LiveGoroutine) bool {
				return profile.PlaceOf(r.Frames(g.Stack)).Function != "main.send" || g.Object == 0 || r.Frames(g.Creator)[0].Function != "main.main"
			})) == 3
		})
	}
}

// fakeGoMemory holds a descriptor of runtime.g at its first page, and a list of one at its second.
func fakeGoMemory() []byte {
	const fields, names, list, g = pageSize + 128, pageSize + 512, 2 * pageSize, 2*pageSize + 64
	memory := make([]byte, 3*pageSize)
	put := func(at int, words ...uint64) {
		for i, word := range words {
			binary.LittleEndian.PutUint64(memory[at+wordSize*i:], word)
		}
	}
	put(pageSize, 256)
	put(pageSize+56, fields, 8)
	for i, name := range []string{"stackguard0", "sched", "syscallsp", "syscallpc", "atomicstatus", "goid", "trackingSeq", "gopc"} {
		copy(memory[names+32*i:], append([]byte{0, byte(len(name))}, name...))
		put(fields+24*i, uint64(names+32*i), 0, uint64(16*(i+1)))
	}
	put(list, list+32, 1, 1, 0, g)
	put(g, 100, 200, 0, 0, 150)
	put(g+80, 4, 0, 1)
	return memory
}

func FuzzGoroutines(f *testing.F) {
	refs := goReferences{types: []uint64{pageSize}, data: []uint64{2 * pageSize, 2*pageSize + 16}}
	if findGoRuntime(bytes.NewReader(fakeGoMemory()), refs, 0) == nil {
		f.Fatal("the seed is no runtime")
	}
	f.Add(fakeGoMemory()[pageSize:])
	f.Fuzz(func(t *testing.T, data []byte) {
		references(archAMD64, data, 0)
		references(archARM64, data, 0)
		memory := bytes.NewReader(append(make([]byte, pageSize), data...))
		if server, _ := serverAt(memory, pageSize); !bytes.Contains(data, []byte(server)) {
			t.Errorf("invented the server %q", server)
		}
		rt := findGoRuntime(memory, refs, 0)
		if rt == nil {
			return
		}
		addrs, _ := rt.addresses(maxGoroutines)
		for _, addr := range addrs {
			if g, alive := rt.read(addr); alive && g.sp != 0 && g.sp >= g.stackEnd {
				t.Errorf("a stack pointer outside its stack: %+v", g)
			}
		}
	})
}
