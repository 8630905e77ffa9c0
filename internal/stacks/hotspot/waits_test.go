package hotspot_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func (p *target) waits() map[string]managed.ThreadWait {
	byName := map[string]managed.ThreadWait{}
	for found := range p.space.Runtimes() {
		waits, err := found.(managed.WaitReader).Waits()
		must(p, err)
		for _, wait := range waits {
			byName[wait.Name] = wait
		}
	}
	return byName
}

// heapOptions each change how objects or locks are stored.
func heapOptions(java testenv.Installation) [][]string {
	options := [][]string{{"-XX:+UseG1GC"}}
	if !testenv.AllRuntimes() {
		return options
	}
	options = append(options, []string{"-XX:+UseSerialGC", "-Xshare:off", "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"},
		[]string{"-XX:+UseParallelGC", "-Xmx30g"}, []string{"-XX:+UseShenandoahGC"}, []string{"-XX:+UseZGC"},
		[]string{"-Xcomp", "-XX:TieredStopAtLevel=1"})
	switch java.Version {
	case "21":
		options = append(options, []string{"-XX:+UseZGC", "-XX:+ZGenerational"}, []string{"-XX:+UnlockExperimentalVMOptions", "-XX:LockingMode=2"})
	case "25":
		options = append(options, []string{"-XX:+UseCompactObjectHeaders"}, []string{"-XX:LockingMode=1"})
	}
	return options
}

func TestWaitsNameEachOwner(t *testing.T) {
	const lockB, reentrant = "lock-b, whose name is long: 世界", "java.util.concurrent.locks.ReentrantLock$NonfairSync"
	wanted := []managed.ThreadWait{
		{Name: "main"},
		{Name: "monitor-a", Kind: managed.WaitMonitor, Object: "Locks$Right", OwnerName: "monitor-b"},
		{Name: "monitor-b", Kind: managed.WaitMonitor, Object: "Locks$Left", OwnerName: "monitor-a"},
		{Name: "lock-a", Kind: managed.WaitLock, Object: reentrant, OwnerName: lockB},
		{Name: lockB, Kind: managed.WaitLock, Object: reentrant, OwnerName: "lock-a"},
		{Name: "orphan", Kind: managed.WaitLock, Object: reentrant, OwnerName: "leaker"},
		{Name: "writer", Kind: managed.WaitLock, Object: "java.util.concurrent.locks.ReentrantReadWriteLock$NonfairSync"},
		{Name: "latch", Kind: managed.WaitPark, Object: "java.util.concurrent.CountDownLatch$Sync"},
		{Name: "waiter", Kind: managed.WaitNotify, Object: "java.lang.Object"},
		{Name: "notified", Kind: managed.WaitMonitor, Object: "java.lang.Object", OwnerName: "main"},
		{Name: "sleeper", Kind: managed.WaitSleep},
	}
	eachJava(t, func(t *testing.T, java testenv.Installation) {
		for _, options := range heapOptions(java) {
			t.Run(strings.Join(options, ","), func(t *testing.T) {
				p := start(t, java, append(options, "Locks")...)
				waits := p.waits()
				for _, want := range wanted {
					got := waits[want.Name]
					if want.TID, want.OwnerTID = got.TID, waits[want.OwnerName].TID; got != want {
						t.Errorf("got  %+v\nwant %+v", got, want)
					}
					// The kernel has the first 15 bytes of the name.
					comm, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", p.pid, got.TID))
					if must(t, err); want.Name != "main" && !strings.HasPrefix(string(comm), want.Name[:min(len(want.Name), 6)]) {
						t.Errorf("%s has the id of the thread %q", want.Name, comm)
					}
				}
			})
		}
	})
}
