package profile

// A Peer is an address that the target sends requests to. An exchange runs from a request's last
// write to the first byte of its reply.
type Peer struct {
	Address string `json:"address"`
	// Process names the one that listens there, if it is on this machine and can be seen.
	Process   string `json:"process,omitempty"`
	Exchanges int64  `json:"exchanges"`
	WaitNS    int64  `json:"wait_ns"`
	P50NS     int64  `json:"p50_ns"`
	P99NS     int64  `json:"p99_ns"`
	// Split counts the exchanges whose request took several writes, and Connections those that were used.
	Split       int64 `json:"split"`
	Connections int64 `json:"connections"`
	// Latency counts the exchanges by PeerBucket, without trailing zeros.
	Latency []int64 `json:"latency"`
	// Place is where most requests were sent from.
	Place
	Language string `json:"language,omitempty"`
}

// An Unanswered counts the TCP connections to or from an address that had been silent for a while
// at the end of the recording, after data had last gone from client to server.
type Unanswered struct {
	// Address is the server's. Inbound says that this is the target, which then owes the answers.
	Address     string `json:"address"`
	Inbound     bool   `json:"inbound"`
	Connections int64  `json:"connections"`
	LongestNS   int64  `json:"longest_ns"`
}

// A peer's latencies are kept in eight buckets for each doubling, from about a microsecond.
const (
	PeerBucketsPerDoubling = 8
	peerUnitNS             = 1 << 10
)

// PeerBucketStart returns the shortest time in a bucket, except that the first also has all shorter ones.
func PeerBucketStart(bucket int) int64 {
	doublings, step := min(bucket/PeerBucketsPerDoubling, 40), int64(bucket%PeerBucketsPerDoubling)
	return (peerUnitNS + step*peerUnitNS/PeerBucketsPerDoubling) << doublings
}

// SetPercentiles works P50NS and P99NS out from Latency.
func (p *Peer) SetPercentiles() { p.P50NS, p.P99NS = p.percentile(0.5), p.percentile(0.99) }

func (p *Peer) percentile(share float64) int64 {
	var all int64
	for _, n := range p.Latency {
		all += n
	}
	left := share * float64(all)
	for bucket, n := range p.Latency {
		if n > 0 && left <= float64(n) {
			low, high := PeerBucketStart(bucket), PeerBucketStart(bucket+1)
			return low + int64(left/float64(n)*float64(high-low))
		}
		left -= float64(n)
	}
	return 0
}
