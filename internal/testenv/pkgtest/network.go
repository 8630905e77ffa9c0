package pkgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

// A Network is a private network namespace, which ends with the test.
type Network struct {
	t    *testing.T
	file *os.File
}

const ownNetwork = "/proc/thread-self/ns/net"

// EnterNetwork moves the test's goroutine, and the commands that it starts, to a new
// Network whose loopback is up. Other goroutines can use the sockets that it opens.
func EnterNetwork(t *testing.T) *Network {
	t.Helper()
	testenv.Root(t)
	runtime.LockOSThread()
	outer := openNetwork(t)
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		testenv.Missing(t, "needs a network namespace: %v", err)
	}
	t.Cleanup(func() {
		outer.enter()
		runtime.UnlockOSThread()
	})
	n := openNetwork(t)
	n.IP("link set lo up")
	return n
}

func openNetwork(t *testing.T) *Network {
	file, err := os.Open(ownNetwork)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return &Network{t, file}
}

func (n *Network) enter() {
	if err := unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET); err != nil {
		n.t.Fatal(err)
	}
}

// Do calls f in the Network, on the test's goroutine.
func (n *Network) Do(f func()) {
	defer openNetwork(n.t).enter()
	n.enter()
	f()
}

// IP runs ip(8) in the Network, once for each line of arguments.
func (n *Network) IP(lines ...string) {
	n.t.Helper()
	ip := testenv.Program(n.t, "ip", "iproute2")
	n.Do(func() {
		for _, line := range lines {
			if out, err := exec.Command(ip, strings.Fields(line)...).CombinedOutput(); err != nil {
				n.t.Fatalf("ip %s: %v\n%s", line, err, out)
			}
		}
	})
}

// The two ends of the pair that EnterVeth makes.
const (
	NearLink, NearMAC, NearIPv4, NearIPv6 = "near", "02:00:00:00:00:01", "192.0.2.1", "2001:db8::1"
	FarLink, FarMAC, FarIPv4, FarIPv6     = "far", "02:00:00:00:00:02", "192.0.2.2", "2001:db8::2"
)

// EnterVeth joins two new Networks by a veth pair, and moves the test to the near one.
// The options, such as "mtu 9000", apply to both ends.
func EnterVeth(t *testing.T, options string) (near, far *Network) {
	t.Helper()
	testenv.HostOnly(t, "veth is a module there")
	far, near = EnterNetwork(t), EnterNetwork(t)
	near.IP(fmt.Sprintf("link add %s address %s %s type veth peer name %s address %s %[3]s netns /proc/%[6]d/fd/%[7]d",
		NearLink, NearMAC, options, FarLink, FarMAC, os.Getpid(), far.file.Fd()))
	near.IP("link set "+NearLink+" up", "address add "+NearIPv4+"/24 dev "+NearLink, "address add "+NearIPv6+"/64 nodad dev "+NearLink)
	far.IP("link set "+FarLink+" up", "address add "+FarIPv4+"/24 dev "+FarLink, "address add "+FarIPv6+"/64 nodad dev "+FarLink)
	// With these, the first datagram need not wait for a neighbour to be found.
	near.IP("neigh add "+FarIPv4+" lladdr "+FarMAC+" dev "+NearLink, "neigh add "+FarIPv6+" lladdr "+FarMAC+" dev "+NearLink)
	far.IP("neigh add "+NearIPv4+" lladdr "+NearMAC+" dev "+FarLink, "neigh add "+NearIPv6+" lladdr "+NearMAC+" dev "+FarLink)
	for n, link := range map[*Network]string{near: NearLink, far: FarLink} {
		n.Do(func() {
			testenv.Eventually(t, link+" is running", func() bool {
				device, err := net.InterfaceByName(link)
				return err == nil && device.Flags&net.FlagRunning != 0
			})
		})
	}
	return near, far
}
