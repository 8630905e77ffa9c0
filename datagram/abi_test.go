package datagram

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"
)

func FuzzCoalescedSize(f *testing.F) {
	gro, _ := binary.Append(nil, binary.NativeEndian, struct {
		unix.Cmsghdr
		Size, Padding uint32
	}{Cmsghdr: unix.Cmsghdr{Len: unix.SizeofCmsghdr + 4, Level: unix.SOL_UDP, Type: unix.UDP_GRO}, Size: 1200})
	f.Add(gro)
	f.Add(append(unix.PktInfo4(&unix.Inet4Pktinfo{}), gro...))
	f.Fuzz(func(t *testing.T, control []byte) {
		got, want := coalescedSize(control), 0
		messages, err := unix.ParseSocketControlMessage(control)
		for _, m := range messages {
			if m.Header.Level == unix.SOL_UDP && m.Header.Type == unix.UDP_GRO && len(m.Data) >= 4 {
				want = int(binary.NativeEndian.Uint32(m.Data))
				break
			}
		}
		if err == nil && got != want {
			t.Errorf("got %d, and x/sys %d", got, want)
		}
	})
}
