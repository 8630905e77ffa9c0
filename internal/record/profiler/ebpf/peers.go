package ebpf

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
	"github.com/ringtoll/ringtoll/internal/profile"
	"golang.org/x/sys/unix"
)

func (s *session) listPeers() ([]profile.Peer, error) {
	byAddress := map[string]*profile.Peer{}
	peerAt := func(key *profilerPeerKey) *profile.Peer {
		address := addressOf(key)
		if byAddress[address] == nil {
			byAddress[address] = &profile.Peer{Address: address, Process: s.listeners.name(address), Latency: []int64{}}
		}
		return byAddress[address]
	}
	err := scan(s.objects.Peers, func(key profilerPeerKey, row *profilerPeer) bool {
		if row.Exchanges > 0 {
			peer := peerAt(&key)
			peer.Exchanges, peer.WaitNS = peer.Exchanges+int64(row.Exchanges), peer.WaitNS+int64(row.WaitNs)
			peer.Split, peer.Connections = peer.Split+int64(row.Split), peer.Connections+int64(row.Connections)
			for bucket, n := range row.Latency {
				if n > 0 {
					peer.Latency = append(peer.Latency, make([]int64, max(bucket+1-len(peer.Latency), 0))...)
					peer.Latency[bucket] += int64(n)
				}
			}
		}
		return false
	})
	if err != nil {
		return nil, fmt.Errorf("reading the peers: %w", err)
	}
	peers := []profile.Peer{}
	for _, peer := range byAddress {
		peer.SetPercentiles()
		s.sites.PlacePeer(peer)
		peers = append(peers, *peer)
	}
	slices.SortFunc(peers, func(a, b profile.Peer) int {
		return cmp.Or(cmp.Compare(b.WaitNS, a.WaitNS), cmp.Compare(a.Address, b.Address))
	})
	return peers, nil
}

// addressOf spells a peer as package descriptor spells the far end of a connection.
func addressOf(key *profilerPeerKey) string {
	port := binary.BigEndian.Uint16(key.Port[:])
	switch key.Family {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(key.Address[:])), port).String()
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(key.Address[:])).Unmap(), port).String()
	case unix.AF_UNIX:
		return sockets.UnixPath(bytes.TrimRight(key.Address[:], "\x00"))
	}
	return profile.Other
}

// listeners finds out which processes the local peers are. That can take a while, and has to happen
// while they live, so it runs beside the recording.
type listeners struct {
	mu      sync.Mutex
	names   map[string]string
	working sync.WaitGroup
}

// ask starts the search for an address in the network namespace of a process, unless that has been done.
func (l *listeners) ask(object descriptor.Object, pid int) {
	const mostAsked = 32
	address := object.Name
	if object.Kind != descriptor.Unix {
		_, address, _ = strings.Cut(address, "->")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, asked := l.names[address]; asked || address == "" || len(l.names) == mostAsked {
		return
	}
	l.names[address] = ""
	l.working.Go(func() {
		name := sockets.Listener(pid, object.Kind, address)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.names[address] = name
	})
}

func (l *listeners) name(address string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.names[address]
}
