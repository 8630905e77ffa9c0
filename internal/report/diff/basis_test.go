package diff

import (
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// replying is a server that ran for a second, and sent replies of one size.
func replying(replies, size, cpuNS int64) *profile.Profile {
	return &profile.Profile{
		Backend: profile.BackendEBPF, DurationNS: 1e9, Complete: true,
		Totals: profile.Counts{Replies: &replies, Time: &profile.Time{OnCPUNS: cpuNS}},
		Sites:  []profile.Site{{Kind: profile.KindSyscall, Name: "writev", Objects: []profile.Object{{Kind: "tcp", Bytes: replies * size}}}},
	}
}

func TestAServerThatGotFasterIsComparedForEachReply(t *testing.T) {
	d, err := Compare(replying(30_000, 800, 900e6), replying(50_000, 800, 1000e6), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if cpu := d.Times[1]; d.Basis != Reply || d.After.Requests != 50_000 || cpu.Before.Value != 30_000 || cpu.After.Value != 20_000 {
		t.Errorf("by %s, with %d: %+v to %+v", d.Basis, d.After.Requests, cpu.Before, cpu.After)
	}
}

func TestTheBasisNeedsUnitsOfOneSizeOnBothSides(t *testing.T) {
	client := func(exchanges int64) *profile.Profile {
		p := replying(0, 0, 1e9)
		p.Peers = []profile.Peer{{Exchanges: exchanges}}
		return p
	}
	for name, c := range map[string]struct {
		before, after *profile.Profile
		want          Basis
		warnings      int
	}{
		"a client":          {client(500), client(900), Exchange, 0},
		"a few lookups":     {client(3), client(3), Second, 0},
		"no load afterward": {replying(500, 9, 1e9), replying(0, 0, 1e9), Second, 0},
		"pipelined replies": {replying(32_000, 5, 1e9), replying(1000, 160, 1e9), Second, 1},
	} {
		if d, err := Compare(c.before, c.after, Options{}); err != nil || d.Basis != c.want || len(d.Warnings) != c.warnings {
			t.Errorf("%s: %+v, %v", name, d, err)
		}
	}
	if _, err := Compare(client(500), client(900), Options{Basis: Reply}); err == nil {
		t.Error("a basis that nothing counts was accepted")
	}
}
