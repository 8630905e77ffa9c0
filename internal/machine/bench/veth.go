package bench

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// The two ends of the pair. Only the far one has an address, so the kernel takes
// what the near one sends for another host's.
const nearLink, farLink = "near", "far"

var (
	farMAC        = [6]byte{2, 0, 0, 0, 0, 2}
	nearIP, farIP = netip.AddrFrom4([4]byte{192, 0, 2, 1}), netip.AddrFrom4([4]byte{192, 0, 2, 2})
)

// enterVethPair moves the thread for good to a network namespace of its own, with a veth
// pair. That is gone when the process is, and nothing of the host's is touched.
func (r *rig) enterVethPair() {
	err := unix.Unshare(unix.CLONE_NEWNET)
	if errors.Is(err, unix.EPERM) {
		r.skip("it needs root, to make a private network namespace")
	}
	if !r.ok("make a network namespace", err) || !r.ok("veth is not available", createVeth()) {
		return
	}
	control := r.socket(unix.SOCK_DGRAM)
	configure := func(link string, request uint, fill func(*unix.Ifreq) error) {
		ifreq, err := unix.NewIfreq(link)
		if r.ok("configure veth", err) && r.ok("configure veth", fill(ifreq)) {
			r.ok("configure veth", unix.IoctlIfreq(control, request, ifreq))
		}
	}
	// The address's class gives it a /24.
	configure(farLink, unix.SIOCSIFADDR, func(i *unix.Ifreq) error { return i.SetInet4Addr(farIP.AsSlice()) })
	for _, link := range []string{nearLink, farLink} {
		configure(link, unix.SIOCSIFFLAGS, func(i *unix.Ifreq) error { i.SetUint16(unix.IFF_UP); return nil })
	}
	for began := now(); r.err == nil && !isRunning(nearLink); time.Sleep(time.Millisecond) {
		if now()-began > socketTimeout {
			r.skip("the veth pair did not come up")
		}
	}
}

func isRunning(link string) bool {
	device, err := net.InterfaceByName(link)
	return err == nil && device.Flags&net.FlagRunning != 0
}

func attribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	b := binary.NativeEndian.AppendUint16(nil, uint16(unix.SizeofRtAttr+len(value)))
	b = append(binary.NativeEndian.AppendUint16(b, kind), value...)
	return append(b, make([]byte, -len(b)&(unix.RTA_ALIGNTO-1))...)
}

// createVeth does what `ip link add near type veth peer name far address ...` does.
func createVeth() error {
	const vethInfoPeer = 1
	anyLink := make([]byte, unix.SizeofIfInfomsg)
	peer := attribute(vethInfoPeer, anyLink, attribute(unix.IFLA_IFNAME, []byte(farLink)), attribute(unix.IFLA_ADDRESS, farMAC[:]))
	body := slices.Concat(anyLink, attribute(unix.IFLA_IFNAME, []byte(nearLink)),
		attribute(unix.IFLA_LINKINFO, attribute(unix.IFLA_INFO_KIND, []byte("veth")), attribute(unix.IFLA_INFO_DATA, peer)))
	header, err := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: unix.RTM_NEWLINK, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE,
	})
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, append(header, body...)); err != nil {
		return err
	}
	answer := make([]byte, 1024)
	if _, err := unix.Read(fd, answer); err != nil {
		return err
	}
	if errno := -int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:])); errno != 0 {
		return unix.Errno(errno)
	}
	return nil
}
