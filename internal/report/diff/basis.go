package diff

import (
	"cmp"
	"fmt"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Basis is what figures are divided by to make two runs comparable.
type Basis string

// The bases. Auto takes the replies of a server or the exchanges of a client; failing that, whole
// runs of commands that finished by themselves, and seconds otherwise.
const (
	Auto     Basis = "auto"
	Run      Basis = "run"
	Second   Basis = "second"
	Request  Basis = "request"
	Reply    Basis = "reply"
	Exchange Basis = "exchange"
)

const (
	// fewestUnits keeps an incidental reply or lookup from becoming the basis.
	fewestUnits = 20
	// mostSizeChange is the factor in bytes beyond which a reply is no longer the same amount of
	// work, as when a fix joins many into one.
	mostSizeChange = 2
)

// chooseBasis also returns a warning, if the reader might have expected another.
func chooseBasis(before, after *profile.Profile, options Options) (basis Basis, warning string, err error) {
	basis = cmp.Or(options.Basis, Auto)
	hasRates := before.Timed() && after.Timed()
	switch {
	case options.RequestsBefore > 0 && options.RequestsAfter > 0:
		return Request, "", nil
	case basis == Second && !hasRates:
		return "", "", fmt.Errorf("a profile recorded with %s has no rates: compare whole runs, or use --per", profile.BackendPtrace)
	case (basis == Reply || basis == Exchange) && min(unitsOf(before, basis), unitsOf(after, basis)) <= 0:
		return "", "", fmt.Errorf("a profile counts no %s: record both with eBPF and under load, or use --per", basis)
	case basis != Auto:
		return basis, "", nil
	}
	for _, unit := range []Basis{Reply, Exchange} {
		a, b := float64(unitsOf(before, unit)), float64(unitsOf(after, unit))
		if min(a, b) < fewestUnits {
			continue
		}
		sizeA, sizeB := bytesSent(before)/a, bytesSent(after)/b
		if min(sizeA, sizeB) <= 0 || max(sizeA, sizeB) <= mostSizeChange*min(sizeA, sizeB) {
			return unit, "", nil
		}
		warning = fmt.Sprintf("one %s is not the same amount of work in both runs, by its size: use --per, or --basis %[1]s", unit)
		break
	}
	if hasRates && (!finished(before) || !finished(after)) {
		return Second, warning, nil
	}
	return Run, warning, nil
}

// unitsOf counts the replies or the exchanges. It is 0 where they were not seen.
func unitsOf(p *profile.Profile, basis Basis) (n int64) {
	if basis == Reply {
		return profile.Value(p.Totals.Replies)
	}
	for i := range p.Peers {
		n += p.Peers[i].Exchanges
	}
	return n
}

func bytesSent(p *profile.Profile) (bytes float64) {
	for i := range p.Sites {
		site := &p.Sites[i]
		for _, o := range site.Objects {
			if (o.Kind == descriptor.TCP || o.Kind == descriptor.Unix) && abi.OperandsOf(site.Name).Writes {
				bytes += float64(o.Bytes)
			}
		}
	}
	return bytes
}

// finished tells a job that did its work from a server that was watched for a while or stopped.
func finished(p *profile.Profile) bool {
	const killed = 128
	return p.Target.ExitStatus != nil && *p.Target.ExitStatus < killed
}
