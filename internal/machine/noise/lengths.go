package noise

import (
	"maps"
	"math"
	"math/bits"
	"slices"
)

// lengths is the distribution of the gaps, to three significant digits.
type lengths struct {
	count, totalNS, maxNS int64
	byLength              map[int64]int64
	// byOctave[n] counts gaps from 2^(n-1) up to 2^n µs, and byOctave[0] those under 1 µs.
	byOctave [64]int64
}

func (l *lengths) add(ns int64) {
	l.count++
	l.totalNS += ns
	l.maxNS = max(l.maxNS, ns)
	l.byOctave[bits.Len64(uint64(ns/1000))]++
	step := int64(1)
	for ns/step >= 1000 {
		step *= 10
	}
	if l.byLength == nil {
		l.byLength = map[int64]int64{}
	}
	l.byLength[ns/step*step]++
}

// percentile returns the shortest length that the given share of the gaps does not exceed.
func (l *lengths) percentile(share float64) int64 {
	rank := int64(math.Ceil(share*float64(l.count) - 1e-9))
	if rank == l.count {
		return l.maxNS
	}
	for _, ns := range slices.Sorted(maps.Keys(l.byLength)) {
		if rank -= l.byLength[ns]; rank <= 0 {
			return ns
		}
	}
	return l.maxNS
}

// histogram leaves out the empty buckets at either end.
func (l *lengths) histogram() []Bucket {
	buckets := []Bucket{}
	for n, left := 0, l.count; left > 0; n++ {
		if left -= l.byOctave[n]; left < l.count {
			buckets = append(buckets, Bucket{FromNS: (1 << n >> 1) * 1000, ToNS: 1 << n * 1000, Count: l.byOctave[n]})
		}
	}
	return buckets
}
