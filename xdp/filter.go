package xdp

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// ErrBusy means that the interface has an XDP program already, or the queue a socket.
var ErrBusy = errors.New("xdp: already in use")

// maxMatches keeps the program, which tries them in turn, short.
const maxMatches = 256

// A Filter is an XDP program on one interface. It is safe for concurrent use.
// Keep it until Close: the garbage collector detaches one that nothing refers to.
type Filter struct {
	device   *net.Interface
	queues   int
	degraded error

	mu      sync.Mutex
	link    link.Link // nil once closed
	sockets *ebpf.Map // by queue
	missed  *ebpf.Map
}

// Attach starts filtering the named interface. Until a queue has a Socket, its
// matching packets still go to the kernel.
func Attach(name string, matches ...Match) (*Filter, error) {
	if len(matches) == 0 || len(matches) > maxMatches {
		return nil, fmt.Errorf("xdp: name the traffic to take with 1 to %d matches, such as UDPPort", maxMatches)
	}
	for _, m := range matches {
		if m.etherType == 0 && m.to.Port() == 0 {
			return nil, errors.New("xdp: a match needs a port or an EtherType other than 0")
		}
	}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("xdp: interface %q: %w", name, err)
	}
	if len(device.HardwareAddr) != macSize && device.Flags&net.FlagLoopback == 0 {
		return nil, fmt.Errorf("xdp: %s is not an Ethernet interface", name)
	}
	f := &Filter{device: device, queues: countQueues(name)}
	if err := f.attach(matches); err != nil {
		f.sockets.Close()
		f.missed.Close()
		switch {
		case errors.Is(err, unix.EBUSY), errors.Is(err, unix.EEXIST):
			return nil, fmt.Errorf("%w: %s has another XDP program, which `ip link show %[2]s` names", ErrBusy, name)
		case errors.Is(err, unix.EPERM):
			return nil, fmt.Errorf("xdp: attach to %s: %w; run as root, or grant CAP_NET_ADMIN, CAP_NET_RAW and CAP_BPF", name, unix.EPERM)
		}
		return nil, fmt.Errorf("xdp: attach to %s: %w", name, err)
	}
	return f, nil
}

func (f *Filter) attach(matches []Match) (err error) {
	f.sockets, err = ebpf.NewMap(&ebpf.MapSpec{Name: "xdp_sockets", Type: ebpf.XSKMap, KeySize: 4, ValueSize: 4, MaxEntries: uint32(f.queues)})
	if err != nil {
		return err
	}
	f.missed, err = ebpf.NewMap(&ebpf.MapSpec{Name: "xdp_missed", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return err
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "ringtoll_xdp", Type: ebpf.XDP, AttachType: ebpf.AttachXDP, License: "Apache-2.0",
		Instructions: assemble(matches, f.sockets, f.missed),
	})
	if err != nil {
		return err
	}
	defer program.Close()
	// A link lasts as long as its descriptor, and the kernel lets it displace nothing.
	options := link.XDPOptions{Program: program, Interface: f.device.Index, Flags: link.XDPDriverMode}
	if f.link, err = link.AttachXDP(options); err != nil {
		f.degraded = fmt.Errorf("xdp: the driver of %s does not run the program, so the kernel's slower generic path does: %w", f.device.Name, err)
		options.Flags = link.XDPGenericMode
		f.link, err = link.AttachXDP(options)
	}
	return err
}

// countQueues asks as `ethtool -l` does. A driver that does not say has one.
func countQueues(name string) int {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 1
	}
	defer unix.Close(fd)
	type channels struct {
		command                 uint32
		_                       [4]uint32 // the most of each kind
		receive, _, _, combined uint32
	}
	request := struct {
		name [unix.IFNAMSIZ]byte
		data *channels
		_    [16]byte
	}{data: &channels{command: unix.ETHTOOL_GCHANNELS}}
	copy(request.name[:], name)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return 1
	}
	return max(int(request.data.receive+request.data.combined), 1)
}

// Queues returns the number of the interface's receive queues. A card spreads flows
// over them, so open each one, or steer the traffic to one with `ethtool -N`.
func (f *Filter) Queues() int { return f.queues }

// Missed returns the number of matching packets that went to the kernel because
// their queue had no Socket.
func (f *Filter) Missed() (n uint64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.missed.Lookup(uint32(0), &n); err != nil {
		return 0, fmt.Errorf("xdp: %w", err)
	}
	return n, nil
}

// Close gives all traffic back to the kernel. Its Sockets can still send, and must
// be closed too.
func (f *Filter) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.link == nil {
		return errClosed
	}
	err := errors.Join(f.link.Close(), f.sockets.Close(), f.missed.Close())
	f.link = nil
	return err
}

// steer sends a queue's packets to a socket, until that is closed.
func (f *Filter) steer(queue, fd int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.link == nil {
		return net.ErrClosed
	}
	return f.sockets.Put(uint32(queue), uint32(fd))
}
