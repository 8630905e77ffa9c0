package tally

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

func newSites(t testing.TB) *Sites {
	resolver := stacks.New(stacks.Options{})
	t.Cleanup(resolver.Close)
	return NewSites(resolver)
}

func call(name string, ret int64, args ...uint64) *Call {
	nr, _ := abi.Number(abi.X86_64, name)
	c := &Call{Event: Event{PID: 7, TID: 7, Thread: "main", Weight: 1}, ABI: abi.X86_64, Nr: nr, Ret: ret, Timed: true}
	copy(c.Args[:], args)
	return c
}

func (c *Call) with(change func(*Call)) *Call {
	change(c)
	return c
}

func timespec(seconds, fraction uint64) func(*Call) {
	return func(c *Call) {
		binary.NativeEndian.PutUint64(c.Pointed[:], seconds)
		binary.NativeEndian.PutUint64(c.Pointed[8:], fraction)
	}
}

func waited(ns int64) func(*Call) { return func(c *Call) { c.WaitNS, c.Blocks = ns, 1 } }

func find(t *testing.T, s *Sites, kind profile.Kind, name string) profile.Site {
	t.Helper()
	list := s.List()
	i := slices.IndexFunc(list, func(site profile.Site) bool { return site.Kind == kind && site.Name == name })
	if i < 0 {
		t.Fatalf("no %s site named %s in %+v", kind, name, list)
	}
	return list[i]
}

func TestWeightsScaleEverythingButTheLongest(t *testing.T) {
	s := newSites(t)
	file := descriptor.Object{Kind: descriptor.File, Name: "/log"}
	s.AddCall(call("write", 10).with(func(c *Call) { c.CPUNS, c.Object = 100, file }))
	early := find(t, s, profile.KindSyscall, "write")
	s.AddCall(call("write", 20).with(func(c *Call) { c.Weight, c.CPUNS, c.WaitNS, c.Blocks, c.Object = 5, 200, 50, 2, file }))
	s.AddCall(call("write", -int64(unix.ENOSPC)).with(func(c *Call) { c.Weight = 3 }))
	s.AddCall(call("write", -512))
	s.AddCall(call("write", 1).with(func(c *Call) { c.Weight, c.WaitNS = 0, 9000 }))

	site := find(t, s, profile.KindSyscall, "write")
	got := fmt.Sprint(site.Count, site.Estimated, site.Bytes, *site.CPUNS, *site.WaitNS, *site.MaxNS, site.Errnos, site.Objects, site.Traits)
	if want := "10 true 110 1100 250 9000 map[ENOSPC:3] [{file /log 6 110 250 0}] map[restarted:1 small:6]"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if blocked := find(t, s, profile.KindSwitch, "write"); blocked.Count != 10 || *blocked.WaitNS != 250 || blocked.CPUNS != nil {
		t.Errorf("switches: %+v", blocked)
	}
	if early.Estimated || early.Threads["main"] != 1 || early.Objects[0].Count != 1 || *early.CPUNS != 100 {
		t.Errorf("later events changed an earlier list: %+v", early)
	}
}

func TestUntimedCallsHaveNoTimes(t *testing.T) {
	s := newSites(t)
	s.AddCall(call("getppid", 1).with(func(c *Call) { c.Timed = false }))
	if site := s.List()[0]; site.CPUNS != nil || site.WaitNS != nil || site.MaxNS != nil {
		t.Errorf("%+v", site)
	}
}

func TestTraits(t *testing.T) {
	const eagain, etimedout, forever = -int64(unix.EAGAIN), -int64(unix.ETIMEDOUT), 0xffffffff
	for name, c := range map[string]struct {
		call *Call
		want string
	}{
		"a read that was filled":       {call("read", 16, 3, 0, 16), "[small]"},
		"a read that took all":         {call("read", 16, 3, 0, 4096), "[]"},
		"a large write":                {call("write", 513), "[]"},
		"a read with nothing there":    {call("read", eagain), "[found-nothing]"},
		"the end of a file":            {call("read", 0, 3, 0, 16), "[]"},
		"a poll without waiting":       {call("poll", 0, 0, 1, 0), "[found-nothing]"},
		"a preempted poll":             {call("poll", 0, 0, 1, 0).with(func(c *Call) { c.WaitNS = 5e6 }), "[found-nothing]"},
		"a poll that found something":  {call("poll", 1, 0, 1, forever), "[]"},
		"a short poll that ran late":   {call("epoll_wait", 0, 3, 0, 1, 1).with(waited(50e6)), "[short-timeout]"},
		"a long poll":                  {call("epoll_wait", 0, 3, 0, 1, 100).with(waited(100e6)), "[]"},
		"a short sleep":                {call("nanosleep", 0).with(timespec(0, 20_000)), "[short-timeout]"},
		"a long sleep":                 {call("nanosleep", 0).with(timespec(1, 0)), "[]"},
		"a select in microseconds":     {call("select", 0).with(timespec(0, 20_000)), "[]"},
		"a select that ate its time":   {call("select", 0).with(waited(1e9)), "[]"},
		"a near deadline":              {call("futex", etimedout, 8, futexWaitBitset).with(timespec(1e9, 0)).with(waited(1e6)), "[short-timeout]"},
		"a wait for a mutex":           {call("futex", 0, 8, 128, 2).with(waited(5e6)), "[lock-wait]"},
		"a short wait for a condition": {call("futex", 0, 8, 137, 0).with(waited(5e3)), "[short-wait]"},
		"a wake":                       {call("futex", 1, 8, 129, 2), "[wake]"},
		"the monotonic clock":          {call("clock_gettime", 0, unix.CLOCK_MONOTONIC), "[vdso-clock]"},
		"a CPU-time clock":             {call("clock_gettime", 0, unix.CLOCK_THREAD_CPUTIME_ID), "[]"},
		"an open to append":            {call("openat", 3, 0, 0, unix.O_WRONLY|unix.O_APPEND), "[writable]"},
		"harmless advice":              {call("madvise", 0, 4096, 4096, unix.MADV_WILLNEED), "[]"},
		"an interrupted read":          {call("read", -512).with(func(c *Call) { c.InterruptedBy = 14 }), "[interrupted-by:SIGALRM restarted]"},
		"an unfinished poll":           {call("poll", 0).with(func(c *Call) { c.Unfinished = true }), "[]"},
	} {
		s := newSites(t)
		s.AddCall(c.call)
		site := find(t, s, profile.KindSyscall, abi.Name(c.call.ABI, c.call.Nr))
		if got := fmt.Sprint(slices.Sorted(maps.Keys(site.Traits))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFaultsOnReleasedMemoryAreRemapped(t *testing.T) {
	s := newSites(t)
	s.AddCall(call("munmap", 0, 0x10000, 0x2000))
	s.AddCall(call("brk", 0x90000))
	s.AddCall(call("brk", 0x80000))
	fault := func(pid int, address uint64) { s.AddFault(&Fault{Event: Event{PID: pid, Weight: 1}, Address: address}) }
	fault(7, 0x11fff)
	fault(7, 0x88000)
	fault(7, 0x12000)
	fault(8, 0x11000)
	s.AddCall(call("execve", 0))
	fault(7, 0x11000)
	if site := find(t, s, profile.KindFault, "minor"); site.Count != 5 || site.Traits[profile.TraitRemapped] != 2 {
		t.Errorf("%+v", site)
	}
}

func TestObjectNames(t *testing.T) {
	const cwd = 0xffffff9c
	at := func(dir, path string) func(*Call) {
		return func(c *Call) { c.Object, c.Path = descriptor.Object{Kind: descriptor.File, Name: dir}, path }
	}
	to := func(family uint16, rest string) func(*Call) {
		return func(c *Call) { copy(c.Pointed[:], append(binary.NativeEndian.AppendUint16(nil, family), rest...)) }
	}
	for want, c := range map[string]*Call{
		"path a.conf":          call("openat", 3, cwd).with(at("", "a.conf")),
		"path /etc/a.conf":     call("openat", 3, 5).with(at("/etc", "a.conf")),
		"path /b":              call("openat", 3, 5).with(at("/etc", "/b")),
		"path (a directory)/c": call("openat", 3, 5).with(at("", "c")),
		"file /etc/passwd":     call("newfstatat", 0, 5).with(at("/etc/passwd", "")),
		"peer 127.0.0.1:80":    call("connect", 0).with(to(unix.AF_INET, "\x00\x50\x7f\x00\x00\x01")),
		"peer @bus":            call("connect", 0).with(to(unix.AF_UNIX, "\x00bus")),
		"futex 0x40 in 7":      call("futex", 0, 0x40),
	} {
		s := newSites(t)
		s.AddCall(c)
		if o := s.List()[0].Objects[0]; o.Kind+" "+o.Name != want {
			t.Errorf("got %+v, want %s", o, want)
		}
	}
}

func TestArgsHoldNoPointers(t *testing.T) {
	s := newSites(t)
	s.AddCall(call("ioctl", 0, 3, unix.TCGETS, 0x7ffc1000))
	s.AddCall(call("ioctl", 0, 4, unix.TCGETS, 0x7ffc2000))
	if got, want := s.List()[0].Args, []profile.Args{{Values: [6]uint64{1: unix.TCGETS}, Count: 2}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABusyObjectSurvivesACrowdAndSumsHold(t *testing.T) {
	s, random := newSites(t), rand.New(rand.NewPCG(1, 2))
	const calls = 20_000
	var hot int64
	for i := range calls {
		name := fmt.Sprint("/file", i)
		if i > 1000 && random.IntN(4) == 0 {
			name, hot = "/hot", hot+1
		}
		s.AddCall(call("write", 1).with(func(c *Call) { c.Object, c.Thread = descriptor.Object{Kind: "file", Name: name}, name }))
	}
	site := s.List()[0]
	if top := site.Objects[0]; top.Name != "/hot" || top.Count > hot || top.Count < hot*9/10 {
		t.Errorf("got %+v, want /hot with up to %d", top, hot)
	}
	var onObjects, onThreads int64
	for _, o := range site.Objects {
		onObjects += o.Count
	}
	for _, n := range site.Threads {
		onThreads += n
	}
	if onObjects != calls || onThreads != calls || len(site.Objects) > maxObjects+1 || len(site.Threads) > maxThreadNames+1 {
		t.Errorf("%d calls on %d objects, %d on %d threads", onObjects, len(site.Objects), onThreads, len(site.Threads))
	}
}

func TestTheRestOfTheObjectsKeepWhatTheyShare(t *testing.T) {
	for pattern, want := range map[string]string{
		"10.0.0.1:80->10.0.0.2:%d": "10.0.0.1:80->(other)",
		"10.0.0.2:%d->10.0.0.1:80": "(other)->10.0.0.1:80",
		"/srv/www/%d/index.html":   "/srv/www/(other)",
		"pipe:[%d]":                "(other)",
	} {
		s := newSites(t)
		for i := range 100 {
			s.AddCall(call("read", 1).with(func(c *Call) { c.Object = descriptor.Object{Kind: "any", Name: fmt.Sprintf(pattern, i)} }))
		}
		if rest := s.List()[0].Objects[maxObjects]; rest.Name != want || rest.Count != 100-maxObjects {
			t.Errorf("got %+v, want %s", rest, want)
		}
	}
}

func TestAFullTableShowsItsOverflow(t *testing.T) {
	s := newSites(t)
	for i := range maxSites {
		s.sites[siteKey{name: fmt.Sprint(i)}] = &site{key: siteKey{place: elsewhere}}
	}
	for range 3 {
		s.AddCall(call("getppid", 1))
	}
	if site := s.List()[0]; site.Function != profile.Other || site.Count != 3 || len(s.Warnings()) != 1 {
		t.Errorf("%+v, %q", site, s.Warnings())
	}
}

func TestMadeUpNumbersAreBounded(t *testing.T) {
	s := newSites(t)
	for nr := range maxCallTypes + 500 {
		s.AddCall(&Call{Event: Event{Weight: 1}, Nr: 10_000 + nr})
	}
	if other := find(t, s, profile.KindSyscall, profile.OtherSyscalls); other.Count != 500 {
		t.Errorf("%+v", other)
	}
}

func TestAKnownCallAllocatesNothing(t *testing.T) {
	s := newSites(t)
	write := call("write", 9).with(func(c *Call) { c.Object = descriptor.Object{Kind: "file", Name: "/log"} })
	futex := call("futex", 0, 64, 128, 2).with(waited(100))
	if n := testing.AllocsPerRun(100, func() { s.AddCall(write); s.AddCall(futex) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzAddCall(f *testing.F) {
	f.Add(uint8(0), 42, int64(0), uint64(3), "/a", []byte{2, 0, 0, 80})
	f.Add(uint8(1), 162, int64(-4), uint64(1<<63), "", []byte{1, 0, 0})
	f.Fuzz(func(t *testing.T, convention uint8, nr int, ret int64, arg uint64, path string, pointed []byte) {
		c := &Call{Event: Event{Weight: 1}, ABI: abi.ABI(convention), Nr: nr, Ret: ret, Path: path, Args: [6]uint64{arg, arg, arg, arg, arg, arg}}
		copy(c.Pointed[:], pointed)
		s := newSites(t)
		s.AddCall(c)
		if list := s.List(); len(list) != 1 || list[0].Count != 1 {
			t.Errorf("%+v", list)
		}
	})
}

func TestALiveTableMakesRoomForNewStacks(t *testing.T) {
	s := newSites(t)
	s.Live = true
	for i := range maxSites {
		s.sites[siteKey{name: fmt.Sprint(i)}] = &site{key: siteKey{place: elsewhere}}
	}
	s.AddCall(call("getppid", 1))
	s.Settle()
	s.places.resolver.Renew()
	s.AddCall(call("getppid", 1))
	if site := s.List()[0]; site.Function == profile.Other || site.Count != 2 || len(s.sites) > maxSites {
		t.Errorf("%+v, among %d", site, len(s.sites))
	}
}
