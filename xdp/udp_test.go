package xdp_test

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/ringtoll/ringtoll/xdp"
)

var headers = []xdp.UDPHeader{
	{ToMAC: [6]byte{2, 5: 1}, From: netip.MustParseAddrPort("192.0.2.1:1"), To: netip.MustParseAddrPort("192.0.2.2:2")},
	{FromMAC: [6]byte{2, 5: 2}, From: netip.MustParseAddrPort("[2001:db8::1]:1"), To: netip.MustParseAddrPort("[2001:db8::2]:2")},
}

// Whatever parses can be written again, and whatever is written parses, but not cut or changed.
func FuzzParseUDP(f *testing.F) {
	for _, h := range headers {
		frame, _ := xdp.AppendUDP(nil, h, []byte("odd"))
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var parsed xdp.UDPHeader
		if payload, ok := xdp.ParseUDP(data, &parsed); ok && !bytes.Contains(data, payload) {
			t.Fatalf("the payload %x is not in the frame", payload)
		}
		data = data[:min(len(data), 2000)]
		for _, h := range headers {
			frame, err := xdp.AppendUDP([]byte("x"), h, data)
			frame = frame[1:]
			if payload, ok := xdp.ParseUDP(append(frame, 0, 0), &parsed); err != nil || !ok || parsed != h || !bytes.Equal(payload, data) {
				t.Fatalf("got %+v, %x, %v; %v", parsed, payload, ok, err)
			}
			for size := range frame {
				if _, ok := xdp.ParseUDP(frame[:size], nil); ok {
					t.Fatalf("%d bytes of %d parsed", size, len(frame))
				}
			}
		}
	})
}

func TestParseUDPChecksTheSums(t *testing.T) {
	for _, h := range headers {
		frame, err := xdp.AppendUDP(nil, h, []byte("a payload of odd size"))
		must(t, err)
		first := 14 // Ethernet's own check is the card's job
		if h.From.Addr().Is6() {
			first += 8 // nothing covers the flow label or the hop limit
		}
		for at := first; at < len(frame); at++ {
			frame[at] ^= 0x10
			if _, ok := xdp.ParseUDP(frame, nil); ok {
				t.Errorf("%v: a change to byte %d went unnoticed", h.From, at)
			}
			frame[at] ^= 0x10
		}
	}
}

func TestAppendUDPRefuses(t *testing.T) {
	for h, size := range map[xdp.UDPHeader]int{{}: 0, {From: headers[0].From, To: headers[1].To}: 0, headers[0]: 65_508, headers[1]: 65_528} {
		if frame, err := xdp.AppendUDP(nil, h, make([]byte, size)); err == nil || frame != nil {
			t.Errorf("%+v with %d bytes was written", h, size)
		}
	}
}
