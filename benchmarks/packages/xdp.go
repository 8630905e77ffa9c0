package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/xdp"
)

// Each job runs on the near end of a private veth pair, on CPU 1. Its rate is read at the
// far end, so that both contestants are counted alike.
const (
	xdpPort            = 9
	xdpTime            = 500 * time.Millisecond
	contestCPU, farCPU = 1, 0
)

// A contestant starts on the near end, and returns what stops it.
type contestant func() (stop func() error, err error)

func xdpContests() []contest {
	const ours, dpdk = "`xdp`", "dpdk-testpmd, af_xdp"
	return []contest{
		{"xdp", "Send a 64-byte frame over veth", []runner{
			{ours, onVeth(withSocket("near", contestCPU, flood), countSent)},
			{dpdk, onVeth(testpmd("txonly"), countSent)},
		}},
		{"xdp", "Receive one and send it back", []runner{
			{ours, onVeth(withSocket("near", contestCPU, echo), countEchoes)},
			{dpdk, onVeth(testpmd("macswap"), countEchoes)},
		}},
	}
}

// unknownMAC is neither end's, so that the far end's kernel drops a frame early.
var unknownMAC = [6]byte{2}

func onVeth(start contestant, count func() (float64, error)) func() (float64, error) {
	measure := func() (float64, error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return 0, fmt.Errorf("a private network namespace needs root: %w", err)
		}
		ip := exec.Command("ip", "-batch", "-")
		ip.Stdin = strings.NewReader("link add near type veth peer name far\nlink set near up\nlink set far up\n")
		if out, err := ip.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("ip: %w: %s", err, out)
		}
		stop, err := start()
		if err != nil {
			return 0, err
		}
		ns, err := count()
		return ns, errors.Join(err, stop())
	}
	return func() (ns float64, err error) {
		err = hot.Unpinned(func() error {
			runtime.LockOSThread() // the thread ends here, and its namespace with it
			ns, err = measure()
			return err
		})
		return ns, err
	}
}

// withSocket repeats step on a CPU until it is stopped.
func withSocket(link string, cpu int, step func(*xdp.Socket) error) contestant {
	return func() (func() error, error) {
		filter, err := xdp.Attach(link, xdp.UDPPort(xdpPort))
		if err != nil {
			return nil, err
		}
		socket, err := filter.Open(0)
		if err != nil {
			return nil, errors.Join(err, filter.Close())
		}
		var stopped atomic.Bool
		result := make(chan error)
		go func() {
			_, err := hot.Pin(cpu, "")
			for (err == nil || errors.Is(err, xdp.ErrFull)) && !stopped.Load() {
				err = step(socket)
			}
			if errors.Is(err, xdp.ErrFull) {
				err = nil
			}
			result <- err
		}()
		return func() error {
			stopped.Store(true)
			return errors.Join(<-result, socket.Close(), filter.Close())
		}, nil
	}
}

// burst has as many frames as testpmd's, of the same size.
var burst = func() [][]byte {
	const headers, count = 42, 32
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, 1}), xdpPort)
	frame, _ := xdp.AppendUDP(nil, xdp.UDPHeader{ToMAC: unknownMAC, From: address, To: address}, make([]byte, 64-headers))
	return slices.Repeat([][]byte{frame}, count)
}()

func flood(socket *xdp.Socket) error {
	_, err := socket.Send(burst)
	return err
}

func echo(socket *xdp.Socket) error {
	frames := socket.Receive()
	if len(frames) == 0 {
		backOff()
		return nil
	}
	for _, frame := range frames {
		to, from := (*[6]byte)(frame), (*[6]byte)(frame[6:])
		*to, *from = *from, *to
	}
	_, err := socket.Send(frames)
	return err
}

// framesAtFarEnd returns how many frames the far end has received.
func framesAtFarEnd() (float64, error) {
	table, err := os.ReadFile("/proc/thread-self/net/dev")
	_, row, _ := strings.Cut(string(table), " far:")
	if fields := strings.Fields(row); len(fields) > 1 {
		return strconv.ParseFloat(fields[1], 64)
	}
	return 0, errors.Join(err, errors.New("the far end has no counters"))
}

func countSent() (float64, error) {
	time.Sleep(xdpTime / 5)
	before, firstErr := framesAtFarEnd()
	began := time.Now()
	time.Sleep(xdpTime)
	after, err := framesAtFarEnd()
	if after == before {
		err = errors.Join(err, errors.New("no frame arrived"))
	}
	return float64(time.Since(began)) / (after - before), errors.Join(firstErr, err)
}

// countEchoes keeps a window of frames under way, so that the contestant is never idle and none is dropped.
func countEchoes() (float64, error) {
	const window = 512
	underWay := 0
	stop, err := withSocket("far", farCPU, func(socket *xdp.Socket) error {
		if underWay -= len(socket.Receive()); underWay > window {
			return nil
		}
		n, err := socket.Send(burst)
		underWay += n
		return err
	})()
	if err != nil {
		return 0, err
	}
	ns, err := countSent()
	return ns, errors.Join(err, stop())
}

func testpmd(mode string) contestant {
	return func() (func() error, error) {
		cmd := exec.Command("stdbuf", "-oL", "dpdk-testpmd", fmt.Sprintf("--lcores=0@%d,1@%d", farCPU, contestCPU),
			"--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry", "--vdev=net_af_xdp0,iface=near",
			"--", "--forward-mode="+mode, "--total-num-mbufs=16384", "--port-topology=loop")
		keys, err := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		cmd.Stderr = cmd.Stdout
		if err := errors.Join(err, outErr); err != nil {
			return nil, err
		}
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		var said []string
		for lines := bufio.NewScanner(out); lines.Scan(); said = append(said, lines.Text()) {
			if strings.Contains(lines.Text(), "Press enter to exit") {
				return func() error {
					_, err := fmt.Fprintln(keys)
					return errors.Join(err, cmd.Wait())
				}, nil
			}
		}
		return nil, fmt.Errorf("%w:\n%s", cmd.Wait(), strings.Join(said, "\n"))
	}
}
