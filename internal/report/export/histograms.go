package export

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// Each bucket ends at a power of two of nanoseconds. These are the first and the last.
const (
	shortestCall     = 10 // about 1 µs
	shortestExchange = 14 // 16 µs
	longestBucket    = 34 // 17 s
)

type histogram struct {
	// counts is by profile.LatencyBucket.
	counts  [64]uint64
	seconds float64
}

func (h *histogram) metric(f *family, shortest int, labels ...string) prometheus.Metric {
	buckets := map[float64]uint64{}
	var total uint64
	for power, count := range h.counts {
		if power >= shortest && power <= longestBucket {
			buckets[math.Ldexp(1, power)/1e9] = total
		}
		total += count
	}
	return prometheus.MustNewConstHistogram(f.desc, total, h.seconds, buckets, labels...)
}

func callHistograms(p *profile.Profile) map[string]*histogram {
	byName := map[string]*histogram{}
	for _, call := range p.Totals.Syscalls {
		name := known(call.Name)
		if byName[name] == nil && len(call.Latency) > 0 {
			byName[name] = &histogram{}
		}
		for bucket, count := range call.Latency {
			byName[name].counts[bucket] += uint64(count)
		}
	}
	return byName
}

// collectWaits sends the histograms of the peers and of the stalls.
func (c *collector) collectWaits(p *profile.Profile, out chan<- prometheus.Metric) {
	byPeer := map[string]*histogram{}
	for i := range p.Peers {
		peer := &p.Peers[i]
		name := c.peerLabel(peer.Address)
		if byPeer[name] == nil {
			byPeer[name] = &histogram{}
		}
		byPeer[name].seconds += float64(peer.WaitNS) / 1e9
		for bucket, count := range peer.Latency {
			byPeer[name].counts[profile.LatencyBucket(profile.PeerBucketStart(bucket))] += uint64(count)
		}
	}
	for name, h := range byPeer {
		out <- h.metric(exchangeDuration, shortestExchange, name)
	}
	if p.StallNS > 0 {
		var h histogram
		for _, stalls := range p.StallCounts {
			h.counts[profile.LatencyBucket(stalls.UpToNS-1)] += uint64(stalls.Count)
			h.seconds += float64(stalls.NS) / 1e9
		}
		out <- h.metric(stallDuration, profile.LatencyBucket(p.StallNS))
	}
}

// peerLabel lets the first peers to appear keep their addresses, so that none changes series.
func (c *collector) peerLabel(address string) string {
	if !c.peers[address] && (len(c.peers) == mostPeers || address == profile.Other) {
		return other
	}
	c.peers[address] = true
	return labelText(address)
}
