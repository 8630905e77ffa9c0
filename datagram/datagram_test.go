package datagram_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/datagram"
	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

var modes = []datagram.Mode{datagram.Single, datagram.Batched, datagram.Segmented}

type tester interface {
	rapid.TB
	Cleanup(func())
}

func must(t tester, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func listen(t tester, network, address string) *net.UDPConn {
	t.Helper()
	conn, err := net.ListenPacket(network, address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn.(*net.UDPConn)
}

func addressOf(conn *net.UDPConn) netip.AddrPort { return conn.LocalAddr().(*net.UDPAddr).AddrPort() }

func wrap(t tester, conn *net.UDPConn, opts ...datagram.Option) *datagram.Conn {
	t.Helper()
	c, err := datagram.New(conn, opts...)
	must(t, err)
	return c
}

func setOption(t tester, conn *net.UDPConn, level, option, value int) {
	raw, err := conn.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, value) }), err)
}

// startReceiving makes the first Receive, which turns UDP_GRO on.
func startReceiving(t tester, udp *net.UDPConn, conn *datagram.Conn) {
	_, err := udp.WriteToUDPAddrPort(nil, addressOf(udp))
	must(t, err)
	receive(t, conn, 1)
}

func receive(t tester, conn *datagram.Conn, n int) (all []datagram.Message) {
	t.Helper()
	for len(all) < n {
		messages, err := conn.Receive()
		must(t, err)
		for _, m := range messages {
			m.Data = bytes.Clone(m.Data)
			all = append(all, m)
		}
	}
	return all
}

func equal(a, b datagram.Message) bool {
	return bytes.Equal(a.Data, b.Data) && a.Addr == b.Addr && a.Truncated == b.Truncated
}

func burst(n, size int, to netip.AddrPort) (messages []datagram.Message) {
	for i := range n {
		messages = append(messages, datagram.Message{Data: bytes.Repeat([]byte{byte(i)}, size), Addr: to})
	}
	return messages
}

// An outcome is all that can be seen of sending some messages.
type outcome struct {
	errors   map[int]unix.Errno    // by message
	received [2][]datagram.Message // by peer, without the sender's port
}

// A scenario is a sender's socket, two peers and the messages for them.
type scenario struct {
	network, from, to       string
	noFragments, noChecksum bool
	maxSize                 int
	data                    [][]byte
	peers                   []int // by message; see unreachable
}

// unreachable stands for the peer of a message that has port 0.
const unreachable = 2

const mtu = 1300

func drawScenario(t *rapid.T) scenario {
	s := rapid.SampledFrom([]scenario{
		{network: "udp4", from: "127.0.0.1:0", to: "127.0.0.1:0"},
		{network: "udp6", from: "[::1]:0", to: "[::1]:0"},
		{network: "udp", from: "[::]:0", to: "127.0.0.1:0"},
	}).Draw(t, "family")
	s.noFragments, s.noChecksum = rapid.Bool().Draw(t, "no fragments"), rapid.IntRange(0, 4).Draw(t, "checksum") == 4
	s.maxSize = rapid.SampledFrom([]int{1 << 16, 1 << 16, 1, 100, mtu}).Draw(t, "max size")
	sizes := rapid.OneOf(rapid.IntRange(0, 3), rapid.IntRange(0, 1200), rapid.IntRange(mtu-50, mtu-26), rapid.SampledFrom([]int{5000, 65_507, 65_528, 70_000}))
	for range rapid.IntRange(0, 8).Draw(t, "runs") {
		size, peer := sizes.Draw(t, "size"), rapid.SampledFrom([]int{0, 0, 0, 1, 1, unreachable}).Draw(t, "peer")
		count, gap := min(rapid.IntRange(1, 140).Draw(t, "count"), 200_000/(size+1)), rapid.IntRange(0, 1).Draw(t, "gap")
		memory := make([]byte, count*(size+gap))
		for i := range memory {
			memory[i] = byte(i%251 + len(s.data))
		}
		for i := range count {
			s.data, s.peers = append(s.data, memory[i*(size+gap):][:size]), append(s.peers, peer)
		}
	}
	return s
}

// play sends every message with send, going on after each error, and collects with collect.
func (s scenario) play(t *rapid.T,
	send func(*net.UDPConn) func([]datagram.Message) (int, error),
	collect func(*net.UDPConn) func(n int) []datagram.Message,
) outcome {
	out := listen(t, s.network, s.from)
	if s.noFragments {
		setOption(t, out, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO)
	}
	if s.noFragments && s.network == "udp6" {
		setOption(t, out, unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER, unix.IPV6_PMTUDISC_DO)
	}
	if s.noChecksum {
		setOption(t, out, unix.SOL_SOCKET, unix.SO_NO_CHECK, 1)
	}
	var addresses []netip.AddrPort
	var collectors []func(int) []datagram.Message
	for range 2 {
		in := listen(t, "udp", s.to)
		setOption(t, in, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20)
		setOption(t, in, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		addresses, collectors = append(addresses, addressOf(in)), append(collectors, collect(in))
	}
	addresses = append(addresses, netip.AddrPortFrom(addresses[0].Addr(), 0))
	var messages []datagram.Message
	for i, data := range s.data {
		messages = append(messages, datagram.Message{Data: data, Addr: addresses[s.peers[i]]})
	}

	got, due := outcome{errors: map[int]unix.Errno{}}, make([]int, len(addresses))
	for at, sendSome := 0, send(out); at < len(messages); at++ {
		n, err := sendSome(messages[at:])
		for _, peer := range s.peers[at : at+n] {
			due[peer]++
		}
		if at += n; err != nil {
			got.errors[at], _ = errors.AsType[unix.Errno](err)
		} else if at != len(messages) {
			t.Fatalf("%d of %d were sent, with no error", at, len(messages))
		}
	}
	for peer, collectSome := range collectors {
		// A last datagram shows that nothing came twice.
		_, err := out.WriteToUDPAddrPort([]byte("."), addresses[peer])
		must(t, err)
		for _, m := range collectSome(due[peer] + 1) {
			if m.Addr.Port() == addressOf(out).Port() {
				m.Addr = netip.AddrPortFrom(m.Addr.Addr(), 0)
			}
			got.received[peer] = append(got.received[peer], m)
		}
	}
	return got
}

func (s scenario) playWithNet(t *rapid.T) outcome {
	buf := make([]byte, s.maxSize)
	return s.play(t, func(conn *net.UDPConn) func([]datagram.Message) (int, error) {
		return func(messages []datagram.Message) (int, error) {
			for i, m := range messages {
				if _, err := conn.WriteToUDPAddrPort(m.Data, m.Addr); err != nil {
					return i, err
				}
			}
			return len(messages), nil
		}
	}, func(conn *net.UDPConn) func(int) []datagram.Message {
		return func(n int) (all []datagram.Message) {
			for range n {
				size, _, flags, from, err := conn.ReadMsgUDPAddrPort(buf, nil)
				must(t, err)
				all = append(all, datagram.Message{Data: bytes.Clone(buf[:size]), Addr: from, Truncated: flags&unix.MSG_TRUNC != 0})
			}
			return all
		}
	})
}

func TestEveryModeMatchesPackageNet(t *testing.T) {
	network := pkgtest.EnterNetwork(t)
	network.IP(fmt.Sprint("link set lo mtu ", mtu))
	pkgtest.PropertyHere(t, 100, func(t *rapid.T) {
		s := drawScenario(t)
		want := s.playWithNet(t)
		for _, mode := range modes {
			receiving := rapid.SampledFrom(modes).Draw(t, "receiving")
			got := s.play(t, func(conn *net.UDPConn) func([]datagram.Message) (int, error) {
				return wrap(t, conn, datagram.AtMost(mode)).Send
			}, func(udp *net.UDPConn) func(int) []datagram.Message {
				conn := wrap(t, udp, datagram.AtMost(receiving), datagram.MaxSize(s.maxSize))
				startReceiving(t, udp, conn)
				return func(n int) []datagram.Message { return receive(t, conn, n) }
			})
			if !maps.Equal(got.errors, want.errors) {
				t.Fatalf("%v: errors %v, want %v", mode, got.errors, want.errors)
			}
			for peer := range got.received {
				if !slices.EqualFunc(got.received[peer], want.received[peer], equal) {
					t.Fatalf("%v to %v: peer %d got other messages", mode, receiving, peer)
				}
			}
		}
	})
}

func TestSyscallsAndAllocations(t *testing.T) {
	for mode, want := range map[datagram.Mode]map[string]int{
		datagram.Single:    {"sendmsg": 32, "recvmsg": 32},
		datagram.Batched:   {"sendmmsg": 1, "recvmmsg": 1},
		datagram.Segmented: {"sendmsg": 1, "recvmmsg": 1},
	} {
		udp := listen(t, "udp", "127.0.0.1:0")
		conn, messages := wrap(t, udp, datagram.AtMost(mode)), burst(32, 100, addressOf(udp))
		var err error
		round := func() {
			n := 0
			for n, err = conn.Send(messages); n > 0 && err == nil; {
				var got []datagram.Message
				got, err = conn.Receive()
				n -= len(got)
			}
		}
		round()
		round()
		allocs := testing.AllocsPerRun(20, round)
		c, countErr := hot.Count(round)
		if must(t, err, countErr, conn.Degraded()); conn.Mode() != mode || allocs != 0 || !maps.Equal(c.ByName, want) {
			t.Errorf("%v: in mode %v, %v allocations and %v", mode, conn.Mode(), allocs, c)
		}
	}
}

func TestDeadlinesAndClose(t *testing.T) {
	for _, mode := range modes {
		udp := listen(t, "udp", "127.0.0.1:0")
		conn := wrap(t, udp, datagram.AtMost(mode))
		must(t, udp.SetDeadline(time.Now().Add(5*time.Millisecond)))
		_, readErr := conn.Receive()
		n, writeErr := conn.Send(burst(2, 1, addressOf(udp)))
		if !os.IsTimeout(readErr) || !errors.Is(writeErr, os.ErrDeadlineExceeded) || n != 0 {
			t.Errorf("%v: %v; %d sent, %v", mode, readErr, n, writeErr)
		}
		must(t, udp.SetDeadline(time.Time{}))
		time.AfterFunc(5*time.Millisecond, func() { udp.Close() })
		_, readErr = conn.Receive()
		if _, err := datagram.New(udp); !errors.Is(readErr, net.ErrClosed) || !errors.Is(err, net.ErrClosed) {
			t.Errorf("%v after Close: %v; %v", mode, readErr, err)
		}
	}
}

func TestConnectedSocket(t *testing.T) {
	pkgtest.EnterNetwork(t) // so that nothing else can take the closed port
	for _, mode := range modes {
		in := listen(t, "udp", "127.0.0.1:0")
		udp, err := net.DialUDP("udp", nil, in.LocalAddr().(*net.UDPAddr))
		must(t, err)
		defer udp.Close()
		conn, messages := wrap(t, udp, datagram.AtMost(mode)), burst(4, 9, netip.AddrPort{})
		messages[3].Addr = netip.MustParseAddrPort("[::1]:9")
		n, err := conn.Send(messages)
		if got := receive(t, wrap(t, in), 3); n != 3 || !errors.Is(err, unix.EAFNOSUPPORT) || !slices.EqualFunc(got, burst(3, 9, addressOf(udp)), equal) {
			t.Errorf("%v: %d sent, %v; got %v", mode, n, err, got)
		}
		must(t, in.Close())
		testenv.Eventually(t, "the closed port is reported", func() bool {
			_, err := conn.Send(messages[:3])
			return errors.Is(err, unix.ECONNREFUSED)
		})
	}
}

// A slow link fills the socket's buffer in the middle of a batch.
func TestPartialSend(t *testing.T) {
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) {
			_, far := pkgtest.EnterVeth(t, "")
			tc := func(verb, rate string) {
				args := []string{"qdisc", verb, "dev", pkgtest.NearLink, "root", "tbf", "rate", rate, "burst", "2000", "limit", "10000000"}
				if result := testenv.Run(t, exec.Command(testenv.Program(t, "tc", "iproute2"), args...)); result.Status != 0 {
					t.Fatal(result.Stderr)
				}
			}
			var in *net.UDPConn
			far.Do(func() { in = listen(t, "udp", pkgtest.FarIPv4+":0") })
			setOption(t, in, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20)
			out := listen(t, "udp", pkgtest.NearIPv4+":0")
			conn, messages := wrap(t, out, datagram.AtMost(mode)), burst(1000, 1000, addressOf(in))
			tc("add", "200kbit")
			must(t, out.SetWriteBuffer(4096), out.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
			n, err := conn.Send(messages)
			if n == len(messages) || !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("%d sent, %v", n, err)
			}
			tc("change", "200mbit")
			must(t, out.SetWriteDeadline(time.Now().Add(testenv.Patience)))
			_, err = conn.Send(messages[n:])
			must(t, err)
			// Two CPUs can take turns at the queue, which may change the order.
			got, want := receive(t, wrap(t, in), len(messages)), burst(1000, 1000, addressOf(out))
			byData := func(a, b datagram.Message) int { return bytes.Compare(a.Data, b.Data) }
			if !slices.EqualFunc(slices.SortedFunc(slices.Values(got), byData), slices.SortedFunc(slices.Values(want), byData), equal) {
				t.Errorf("resuming at %d lost or repeated a message", n)
			}
		})
	}
}

func TestLinkLocalPeer(t *testing.T) {
	near, _ := pkgtest.EnterVeth(t, "")
	near.IP("address add fe80::7/64 nodad dev " + pkgtest.NearLink)
	udp := listen(t, "udp6", "[::]:0")
	self := netip.AddrPortFrom(netip.MustParseAddr("fe80::7%"+pkgtest.NearLink), addressOf(udp).Port())
	conn, messages := wrap(t, udp), burst(3, 9, self)
	messages[2].Addr = netip.AddrPortFrom(self.Addr().WithZone("absent"), 9)
	n, err := conn.Send(messages)
	if got := receive(t, conn, 2); n != 2 || !errors.Is(err, unix.ENODEV) || !slices.EqualFunc(got, messages[:2], equal) {
		t.Errorf("%d sent, %v; got %v", n, err, got)
	}
}

func TestRefusedSegmentsAreExplainedAndTriedAgain(t *testing.T) {
	udp := listen(t, "udp", "127.0.0.1:0")
	setOption(t, udp, unix.SOL_SOCKET, unix.SO_NO_CHECK, 1)
	conn, messages := wrap(t, udp), burst(64, 9, addressOf(udp))
	_, err := conn.Send(messages)
	if must(t, err); conn.Mode() != datagram.Batched || !errors.Is(conn.Degraded(), unix.EINVAL) || !slices.EqualFunc(receive(t, conn, 64), messages, equal) {
		t.Fatalf("mode %v, because of %v", conn.Mode(), conn.Degraded())
	}
	setOption(t, udp, unix.SOL_SOCKET, unix.SO_NO_CHECK, 0)
	for range 1025 {
		_, err = conn.Send(messages)
		must(t, err)
	}
	if conn.Mode() != datagram.Segmented || conn.Degraded() != nil {
		t.Errorf("still in mode %v", conn.Mode())
	}
}

// Before Linux 6.11, a device that cannot make checksums refuses segments with EIO.
// Later kernels do so only for IPsec, so a stand-in does it too.
func TestDeviceThatRefusesSegments(t *testing.T) {
	_, far := pkgtest.EnterVeth(t, "")
	if result := testenv.Run(t, exec.Command(testenv.Program(t, "ethtool", "ethtool"), "-K", pkgtest.NearLink, "tx", "off")); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	var in *net.UDPConn
	far.Do(func() { in = listen(t, "udp", pkgtest.FarIPv4+":0") })
	for _, standIn := range []bool{false, true} {
		out := listen(t, "udp", pkgtest.NearIPv4+":0")
		conn := wrap(t, out)
		if standIn {
			conn.RefuseSegments(unix.EIO)
		}
		_, err := conn.Send(slices.Concat(burst(1, 5, addressOf(in)), burst(20, 99, addressOf(in))))
		if must(t, err); !slices.EqualFunc(receive(t, wrap(t, in), 21), slices.Concat(burst(1, 5, addressOf(out)), burst(20, 99, addressOf(out))), equal) {
			t.Error("other messages arrived")
		}
		if standIn && (conn.Mode() != datagram.Batched || !errors.Is(conn.Degraded(), unix.EIO)) {
			t.Errorf("mode %v, because of %v", conn.Mode(), conn.Degraded())
		}
	}
}

func TestFallsBackUnderSeccomp(t *testing.T) {
	if !pkgtest.InOwnProcess(t) {
		return
	}
	pkgtest.Deny(t, unix.SYS_RECVMMSG, unix.EPERM)
	udp := listen(t, "udp", "127.0.0.1:0")
	conn, messages := wrap(t, udp), burst(5, 9, addressOf(udp))
	_, err := conn.Send(messages)
	if must(t, err); conn.Mode() != datagram.Single || !errors.Is(conn.Degraded(), unix.EPERM) || !slices.EqualFunc(receive(t, conn, 5), messages, equal) {
		t.Errorf("mode %v, because of %v", conn.Mode(), conn.Degraded())
	}
}
