package tally

import (
	"math"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// The bounds on the peers whose requests are placed, and on the stacks of each.
const maxPeers, maxRequestPlaces = 1024, 32

// noteRequest notes where a write to a peer came from.
func (s *Sites) noteRequest(c *Call, at *place) {
	address := c.Object.Name
	if _, remote, connected := strings.Cut(address, "->"); connected && c.Object.Kind != descriptor.Unix {
		address = remote
	}
	if from := s.requests[address]; from == nil && len(s.requests) < maxPeers || from != nil && (from[at] > 0 || len(from) < maxRequestPlaces) {
		s.requests[address] = increased(from, at, c.Weight)
	}
}

// PlacePeer says where most requests to a peer were sent from. A line of the user's goes before any other.
func (s *Sites) PlacePeer(peer *profile.Peer) {
	peer.Place = profile.PlaceOf(nil)
	var most int64
	for at, count := range s.requests[peer.Address] {
		names := s.places.name(at)
		if slices.ContainsFunc(names.Stack, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn }) {
			count += math.MaxInt64 / 2
		}
		if count > most || count == most && names.Line > peer.Line {
			most, peer.Place, peer.Language = count, names.Place, names.language
		}
	}
}
