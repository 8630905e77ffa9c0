package xdp_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
	"github.com/ringtoll/ringtoll/xdp"
)

const port = 9000

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A wire is an interface for a Filter, with ordinary sockets at its far end.
type wire struct {
	t                 *testing.T
	link              string
	near, far         *pkgtest.Network
	nearIPs, farIPs   []string // IPv4, then IPv6
	driverRunsProgram bool
}

// eachWire runs test on veth, whose driver runs the program, and on loopback, whose does not.
func eachWire(t *testing.T, test func(*testing.T, wire)) {
	t.Run("veth", func(t *testing.T) { test(t, veth(t, "")) })
	t.Run("loopback", func(t *testing.T) {
		n := pkgtest.EnterNetwork(t)
		w := wire{t, "lo", n, n, []string{pkgtest.NearIPv4, pkgtest.NearIPv6}, []string{pkgtest.FarIPv4, pkgtest.FarIPv6}, false}
		n.IP("link set lo mtu 1500")
		for _, ip := range slices.Concat(w.nearIPs, w.farIPs) {
			n.IP("address add " + ip + " dev lo")
		}
		// This is the private namespace's own setting. A frame from outside the stack has a local sender.
		must(t, os.WriteFile("/proc/sys/net/ipv4/conf/lo/accept_local", []byte("1"), 0))
		test(t, w)
	})
}

func veth(t *testing.T, options string) wire {
	near, far := pkgtest.EnterVeth(t, options)
	return wire{t, pkgtest.NearLink, near, far, []string{pkgtest.NearIPv4, pkgtest.NearIPv6}, []string{pkgtest.FarIPv4, pkgtest.FarIPv6}, true}
}

func at(ip string, port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(ip), port)
}

func (w wire) listen(n *pkgtest.Network, address netip.AddrPort) (conn *net.UDPConn) {
	n.Do(func() {
		// An IPv6 address can be bound only a moment after it is added.
		testenv.Eventually(w.t, address.String()+" is bound", func() bool {
			conn, _ = net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
			return conn != nil
		})
	})
	w.t.Cleanup(func() { conn.Close() })
	must(w.t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn
}

func (w wire) attach(matches ...xdp.Match) *xdp.Filter {
	filter, err := xdp.Attach(w.link, matches...)
	must(w.t, err)
	w.t.Cleanup(func() { filter.Close() })
	return filter
}

func (w wire) open(filter *xdp.Filter, queue int) *xdp.Socket {
	socket, err := filter.Open(queue, xdp.Frames(128))
	must(w.t, err)
	w.t.Cleanup(func() { socket.Close() })
	return socket
}

func send(t *testing.T, conn *net.UDPConn, text string, to netip.AddrPort) {
	t.Helper()
	_, err := conn.WriteToUDPAddrPort([]byte(text), to)
	must(t, err)
}

func expectDatagram(t *testing.T, conn *net.UDPConn, want string) netip.AddrPort {
	t.Helper()
	buf := make([]byte, 9000)
	n, from, err := conn.ReadFromUDPAddrPort(buf)
	if err != nil || string(buf[:n]) != want {
		t.Fatalf("the kernel's socket got %.20q (%d bytes), %v; want %.20q", buf[:n], n, err, want)
	}
	return from
}

func receive(t *testing.T, socket *xdp.Socket, n int) (texts []string, last xdp.UDPHeader) {
	t.Helper()
	for len(texts) < n {
		must(t, socket.Wait(testenv.Patience))
		for _, frame := range socket.Receive() {
			payload, ok := xdp.ParseUDP(frame, &last)
			if !ok {
				t.Fatalf("this is not UDP: %x", frame)
			}
			texts = append(texts, string(payload))
		}
	}
	return texts, last
}

// oneCPU keeps datagrams in order, as each CPU has its own backlog.
func oneCPU(t *testing.T) {
	var all, one unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &all))
	for cpu := 0; one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	must(t, unix.SchedSetaffinity(0, &one))
	t.Cleanup(func() { must(t, unix.SchedSetaffinity(0, &all)) })
}

// Every frame is used several times over, in both directions.
func TestEchoWithAnOrdinarySocket(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		oneCPU(t)
		socket := w.open(w.attach(xdp.UDPPort(port)), 0)
		if why := fmt.Sprint(socket.Degraded()); socket.ZeroCopy() || strings.Contains(why, "generic") == w.driverRunsProgram {
			t.Errorf("zero-copy is %v, because of %s", socket.ZeroCopy(), why)
		}
		for family, ip := range w.nearIPs {
			far, server := w.listen(w.far, at(w.farIPs[family], 7)), at(ip, port)
			for round := range 10 {
				var want []string
				for i := range 1 + round*5 {
					want = append(want, strings.Repeat(string(rune('A'+i)), (round*331+i*97)%1453))
					send(t, far, want[i], server)
				}
				got, header := receive(t, socket, len(want))
				if !slices.Equal(got, want) || header.From != at(w.farIPs[family], 7) || header.To != server {
					t.Fatalf("round %d: other datagrams arrived, the last with %+v", round, header)
				}
				var replies [][]byte
				for _, text := range got {
					frame, err := xdp.AppendUDP(nil, header.Reply(), []byte(text))
					must(t, err)
					replies = append(replies, frame)
				}
				_, err := socket.Send(replies)
				must(t, err)
				for _, text := range want {
					if from := expectDatagram(t, far, text); from != server {
						t.Fatalf("the reply came from %v", from)
					}
				}
			}
		}
		if drops, err := socket.Drops(); err != nil || drops != (xdp.Drops{}) {
			t.Errorf("%+v, %v", drops, err)
		}
	})
}

func TestTakesOnlyWhatIsNamed(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		oneCPU(t)
		const everywhere, here, elsewhere, unnamed = port, port + 1, port + 2, port + 3
		filter := w.attach(xdp.UDPPort(everywhere),
			xdp.UDPAddr(at(w.nearIPs[0], here)), xdp.UDPAddr(at(w.nearIPs[1], here)),
			xdp.UDPAddr(at("192.0.2.99", elsewhere)), xdp.UDPAddr(at("2001:db8::99", elsewhere)))
		socket := w.open(filter, 0)
		for family, ip := range w.nearIPs {
			far := w.listen(w.far, at(w.farIPs[family], 0))
			if family == 0 {
				raw, err := far.SyscallConn()
				must(t, err)
				const noOperations = "\x01\x01\x01\x01" // IP options move the UDP header
				must(t, raw.Control(func(fd uintptr) { err = unix.SetsockoptString(int(fd), unix.IPPROTO_IP, unix.IP_OPTIONS, noOperations) }), err)
			}
			for p, text := range map[uint16]string{everywhere: strings.Repeat("fragments", 500), elsewhere: "other address", unnamed: "other port"} {
				kernel := w.listen(w.near, at(ip, p))
				send(t, far, text, at(ip, p))
				expectDatagram(t, kernel, text)
			}
			w.far.Do(func() {
				if _, err := net.DialTimeout("tcp", at(ip, everywhere).String(), testenv.Patience); !errors.Is(err, unix.ECONNREFUSED) {
					t.Errorf("TCP to the same port: %v", err)
				}
			})
			send(t, far, "one", at(ip, everywhere))
			send(t, far, "two", at(ip, here))
			if got, _ := receive(t, socket, 2); !slices.Equal(got, []string{"one", "two"}) {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestEtherType(t *testing.T) {
	w := wire{t: t, link: "lo", near: pkgtest.EnterNetwork(t)}
	socket := w.open(w.attach(xdp.EtherType(0x88b5)), 0)
	frame := func(low byte) []byte { return append(make([]byte, 12), 0x88, low, 'h', 'i') }
	_, err := socket.Send([][]byte{frame(0xb6), frame(0xb5)})
	must(t, err, socket.Wait(testenv.Patience))
	if got := socket.Receive(); len(got) != 1 || !bytes.Equal(got[0], frame(0xb5)) {
		t.Errorf("got %x", got)
	}
}

func TestEveryLossIsCounted(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		filter, server := w.attach(xdp.UDPPort(port)), at(w.nearIPs[0], port)
		far, kernel := w.listen(w.far, at(w.farIPs[0], 0)), w.listen(w.near, server)
		send(t, far, "before Open", server)
		expectDatagram(t, kernel, "before Open")
		socket := w.open(filter, 0)
		for range 200 {
			send(t, far, "flood", server)
		}
		testenv.Eventually(t, "72 are dropped", func() bool {
			drops, err := socket.Drops()
			return err == nil && drops.Receive == 200-128
		})
		receive(t, socket, 128)
		if err := socket.Wait(time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with nothing left, Wait gave %v", err)
		}
		must(t, socket.Close())
		send(t, far, "after Close", server)
		expectDatagram(t, kernel, "after Close")
		if missed, err := filter.Missed(); missed != 2 || err != nil {
			t.Errorf("%d missed; %v", missed, err)
		}
		w.open(filter, 0) // at once, though the kernel is slow to free the queue
	})
}

func TestLinkThatFails(t *testing.T) {
	w := veth(t, "")
	socket, frames := w.open(w.attach(xdp.UDPPort(port)), 0), slices.Repeat([][]byte{make([]byte, 60)}, 300)
	for _, size := range []int{13, 1515} {
		if n, err := socket.Send([][]byte{frames[0], make([]byte, size)}); n != 1 || !errors.Is(err, unix.EMSGSIZE) {
			t.Errorf("%d bytes: %d sent, %v", size, n, err)
		}
	}
	w.far.IP("link set " + pkgtest.FarLink + " down")
	n, err := socket.Send(frames)
	if drops, _ := socket.Drops(); n != 300 || err != nil || drops.Send != 300 {
		t.Errorf("without a carrier: %d sent, %v, %+v", n, err, drops)
	}
	w.near.IP("link del " + w.link)
	if _, err := socket.Send(frames[:1]); !errors.Is(err, unix.ENXIO) || !errors.Is(socket.Wait(0), unix.ENXIO) {
		t.Errorf("without a device: %v; %v", err, socket.Wait(0))
	}
	must(t, socket.Close())
	if _, err := socket.Send(nil); !errors.Is(err, net.ErrClosed) || socket.Receive() != nil || socket.Wait(0) == nil || socket.Close() == nil {
		t.Errorf("after Close: %v", err)
	}
}

func TestEachQueueHasItsOwnSocket(t *testing.T) {
	w := veth(t, "numrxqueues 2 numtxqueues 2")
	filter := w.attach(xdp.UDPPort(port))
	if _, err := filter.Open(2); filter.Queues() != 2 || err == nil {
		t.Fatalf("%d queues; %v", filter.Queues(), err)
	}
	sockets, got := []*xdp.Socket{w.open(filter, 0), w.open(filter, 1)}, [2]int{}
	const flows = 50
	for range flows {
		send(t, w.listen(w.far, at(w.farIPs[0], 0)), "x", at(w.nearIPs[0], port))
	}
	testenv.Eventually(t, "all have arrived", func() bool {
		for queue, socket := range sockets {
			got[queue] += len(socket.Receive())
		}
		return got[0]+got[1] == flows
	})
	if _, err := filter.Open(1, xdp.Frames(1)); got[0] == 0 || got[1] == 0 || !errors.Is(err, xdp.ErrBusy) {
		t.Errorf("the queues got %v; a second socket: %v", got, err)
	}
}

func TestFilterYieldsToOthersAndEndsWithItsProcess(t *testing.T) {
	const holder = "RINGTOLL_TEST_HOLD"
	if link := os.Getenv(holder); link != "" {
		wire{t: t, link: link}.attach(xdp.UDPPort(1))
		fmt.Println("attached")
		time.Sleep(testenv.Patience)
		return
	}
	name := t.Name()
	eachWire(t, func(t *testing.T, w wire) {
		cmd := exec.Command("/proc/self/exe", "-test.run=^"+name+"$")
		cmd.Env = append(cmd.Environ(), holder+"="+w.link)
		out, err := cmd.StdoutPipe()
		must(t, err)
		testenv.Start(t, cmd)
		if line, _ := bufio.NewReader(out).ReadString('\n'); line != "attached\n" {
			t.Fatalf("the other process said %q", line)
		}
		if _, err := xdp.Attach(w.link, xdp.UDPPort(port)); !errors.Is(err, xdp.ErrBusy) {
			t.Errorf("beside another program: %v", err)
		}
		must(t, cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
		must(t, w.attach(xdp.UDPPort(port)).Close())
		w.attach(xdp.UDPPort(port))
	})
}

func TestThreeCapabilitiesAreEnough(t *testing.T) {
	const child = "RINGTOLL_TEST_OPEN"
	if os.Getenv(child) != "" {
		filter, err := xdp.Attach("lo", xdp.UDPPort(port))
		if err == nil {
			_, err = filter.Open(0, xdp.Frames(128))
		}
		fmt.Println("outcome:", err)
		return
	}
	pkgtest.EnterNetwork(t)
	for want, capabilities := range map[string][]uintptr{
		"outcome: <nil>":      {unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_BPF},
		"; grant CAP_NET_RAW": {unix.CAP_NET_ADMIN, unix.CAP_BPF},
		"run as root":         nil,
	} {
		cmd := testenv.AsUser(exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$"))
		cmd.Env, cmd.SysProcAttr.AmbientCaps = []string{child + "=1"}, capabilities
		if got := testenv.Run(t, cmd); !strings.Contains(got.Stdout, want) {
			t.Errorf("with %v: %+v", capabilities, got)
		}
	}
}

func TestReceivingStaysInUserSpace(t *testing.T) {
	eachWire(t, func(t *testing.T, w wire) {
		socket, far := w.open(w.attach(xdp.UDPPort(port)), 0), w.listen(w.far, at(w.farIPs[0], 0))
		for range 100 {
			send(t, far, "x", at(w.nearIPs[0], port))
		}
		var header xdp.UDPHeader
		c, err := hot.Count(func() {
			for got := 0; got < 100; {
				for _, frame := range socket.Receive() {
					payload, _ := xdp.ParseUDP(frame, &header)
					got += len(payload)
				}
			}
		})
		reply := [][]byte{make([]byte, 0, 100)}
		allocs := testing.AllocsPerRun(10, func() {
			reply[0], _ = xdp.AppendUDP(reply[0][:0], header, nil)
			_, _ = socket.Send(reply)
			_ = socket.Wait(0)
			socket.Receive()
		})
		if err != nil || c.Syscalls != 0 || allocs != 0 {
			t.Errorf("%v, %v allocations; %v", c, allocs, err)
		}
	})
}

func TestAttachRefusesBadInput(t *testing.T) {
	pkgtest.EnterNetwork(t)
	for want, attach := range map[string]func() (*xdp.Filter, error){
		"name the traffic": func() (*xdp.Filter, error) { return xdp.Attach("lo") },
		"needs a port":     func() (*xdp.Filter, error) { return xdp.Attach("lo", xdp.Match{}) },
		`"absent"`:         func() (*xdp.Filter, error) { return xdp.Attach("absent", xdp.UDPPort(1)) },
	} {
		if _, err := attach(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
