package ebpf

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/profile"
)

func (s *session) assemble(now int64) (*profile.Profile, error) {
	f := s.follower
	if s.sweepError != nil {
		return nil, s.sweepError
	}
	if err := s.sweep(f.Threads()); err != nil {
		return nil, err
	}
	// A thread that ended meanwhile has sent the rows that the sweep did not find.
	if f.CatchUp(); len(s.stranded) > 0 {
		if err := s.sweep(nil); err != nil {
			return nil, err
		}
	}
	peers, err := s.listPeers()
	if err != nil {
		return nil, err
	}
	var live []profile.Thread
	unlisted := 0
	for _, serial := range slices.Sorted(maps.Keys(f.Threads())) {
		thread := f.Threads()[serial]
		live = append(live, s.threadRow(thread))
		if thread.TID == 0 {
			unlisted++
		}
	}

	p := &profile.Profile{
		Backend: profile.BackendEBPF,
		Target: profile.Target{
			Name: s.target.Name, PID: f.PID, Launched: s.target.Launched(), SeccompFilters: s.seccompFilters,
			Host: s.target.Host, Watched: slices.Clone(s.watched),
		},
		Started: f.Started, DurationNS: now - f.StartedNS,
		Sites: s.sites.List(), Peers: peers, StallNS: s.sites.StallNS,
	}
	if s.samplesCPU {
		p.CPU = s.sites.Hotspots()
	}
	p.Stalls, p.StallCounts = s.sites.Stalls()
	p.ThrottledNS, p.QuotaCPUs = s.throttle.Since()
	p.Threads, p.Totals = s.threads.List(live)
	if calls, _ := p.Totals.Total(profile.KindSyscall); s.stopped.Load() {
		s.timeline.LimitSyscalls(calls)
	}
	p.Timeline = s.timeline.List()
	s.labelEstimates(p)

	losses := s.losses(unlisted)
	p.Complete = len(losses) == 0
	p.Warnings = slices.Concat([]string{}, losses, s.caveats(p), s.notes, f.Warnings(), s.sites.Warnings(), s.threads.Warnings())
	return p, nil
}

// labelEstimates marks the sites that may have lost a crossing to sampling. A site's own samples
// cannot tell: all of them may stand for one crossing each, with its last few skipped.
func (s *session) labelEstimates(p *profile.Profile) {
	unexplained, sampled := map[string]int64{}, map[string]bool{}
	for _, call := range p.Totals.Syscalls {
		unexplained[call.Name] += call.Count
	}
	for i := range p.Sites {
		if site := &p.Sites[i]; site.Kind == profile.KindSyscall {
			unexplained[site.Name] -= site.Count
			sampled[site.Name] = sampled[site.Name] || site.Estimated
		}
	}
	_, skipped := s.crossings()
	lost := loader.Value[uint64](s.objects.LostSamples) > 0
	for i := range p.Sites {
		site := &p.Sites[i]
		switch {
		case site.Kind == profile.KindFault || site.Kind == profile.KindSwitch && site.Name == "fault":
			site.Estimated = site.Estimated || lost || skipped[profilerCrossingCROSSING_FAULT] > 0
		case site.Kind == profile.KindSignal:
			site.Estimated = site.Estimated || lost || skipped[profilerCrossingCROSSING_SIGNAL] > 0
		case lost || s.target.Host || skipped[profilerCrossingCROSSING_SYSCALL] > 0:
			site.Estimated = site.Estimated || sampled[site.Name] || unexplained[site.Name] != 0
		}
	}
}

// losses lists the reasons for which a total may be short.
func (s *session) losses(unlisted int) []string {
	losses := s.follower.Losses()
	if n := loader.Value[uint64](s.objects.LostEvents); n > 0 {
		losses = append(losses, fmt.Sprintf("a kernel table was full: %s of errnos, interrupts or signals lost", units.Plural(n, "count")))
	}
	if n := loader.Value[uint64](s.objects.LostSummaries); n > 0 {
		losses = append(losses, fmt.Sprintf("the faults, switches and times of %s were lost", units.Plural(n, "ended thread")))
	}
	if unlisted > 0 {
		losses = append(losses, fmt.Sprintf("the faults, switches and times of %s outside ringtoll's PID namespace are missing",
			units.Plural(unlisted, "live thread")))
	}
	return losses
}

// caveats lists what weakens the detail beneath totals that still add up.
func (s *session) caveats(p *profile.Profile) (caveats []string) {
	if n := p.Totals.Syscall(profile.OtherSyscalls).Count; n > 0 {
		caveats = append(caveats, fmt.Sprintf("a kernel table was full: %s shown as %s", units.Plural(n, "call"), profile.OtherSyscalls))
	}
	if n := loader.Value[uint64](s.objects.LostSamples); n > 0 {
		caveats = append(caveats, fmt.Sprintf("%s came faster than ringtoll could read, so the lines' counts are short", units.Plural(n, "sample")))
	}
	return caveats
}
