package main

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// What a saved profile keeps, so that all of them together are small.
const (
	// leastShare is of the largest site's count, toll or time held up.
	leastShare                                                   = 0.002
	mostSites, mostHotspots, mostStalls, mostSlices, mostThreads = 60, 25, 4, 6, 100
	// A stack keeps so many frames at its inner end, and so many more from the user's own on.
	innerFrames, outerFrames = 14, 8
)

// saveProfiles puts a workload's recordings where the tests read them.
func (b *bench) saveProfiles(w *workload) error {
	names := []string{w.name}
	if w.rule != "" {
		names = append(names, w.name+"-fixed")
	}
	if err := os.MkdirAll(filepath.Join(b.source, "profiles"), 0o755); err != nil {
		return err
	}
	for _, name := range names {
		p, err := profile.Load(b.path("results", name+".profile"))
		if err != nil {
			return err
		}
		trim(p)
		b.anonymize(p)
		var file bytes.Buffer
		if err := profile.Encode(&file, p); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(b.source, "profiles", name+".profile"), file.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func head[T any](list []T, n int) []T { return list[:min(len(list), n)] }

// trim drops the details that no finding can rest on.
func trim(p *profile.Profile) {
	p.Timeline, p.CPU, p.Stalls = nil, head(p.CPU, mostHotspots), head(p.Stalls, mostStalls)
	for i := range p.Stalls {
		parts := p.Stalls[i].Slices
		slices.SortStableFunc(parts, func(a, b profile.Slice) int { return cmp.Compare(b.NS, a.NS) })
		p.Stalls[i].Slices = head(parts, mostSlices)
	}
	for i := range p.Totals.Syscalls {
		p.Totals.Syscalls[i].Latency = nil
	}
	trimSites(p)
	trimThreads(p)
	for place := range p.Places() {
		own := profile.OwnIndex(place.Stack)
		place.Stack = slices.Concat(head(place.Stack[:own], innerFrames), place.Stack[min(own, max(innerFrames, own-outerFrames)):own], head(place.Stack[own:], outerFrames))
	}
}

func trimSites(p *profile.Profile) {
	weight := func(s *profile.Site) float64 {
		return toll.Site(s, p.Prices) + float64(s.HeldNS) + float64(s.Count)*p.Prices.SyscallNS
	}
	slices.SortStableFunc(p.Sites, func(a, b profile.Site) int { return cmp.Compare(weight(&b), weight(&a)) })
	var kept []profile.Site
	lines := map[int]bool{}
	for i, s := range p.Sites {
		// One slight site may be all that shows a line of the user's.
		isNewLine := len(s.Stack) > 0 && s.Stack[profile.OwnIndex(s.Stack)].Origin == profile.OriginOwn && s.Through == "" && s.Line > 0 && !lines[s.Line]
		// Few calls that give memory back explain many faults.
		churns := s.Traits[profile.TraitReleased]+s.Traits[profile.TraitRemapped] > 0
		if i < mostSites && (churns || weight(&s) >= leastShare*weight(&p.Sites[0])) || isNewLine || s.Name == "socketpair" {
			s.KernelStacks, s.WokenBy = nil, head(s.WokenBy, 1)
			lines[s.Line], kept = true, append(kept, s)
		}
	}
	p.Sites = kept
}

// trimThreads merges the threads that ended by name, as the recorder does once there are very many.
func trimThreads(p *profile.Profile) {
	if len(p.Threads) <= mostThreads {
		return
	}
	var kept []profile.Thread
	for _, t := range p.Threads {
		if name := strings.TrimRight(t.Name, "0123456789"); t.Exited && t.TID != p.Target.PID {
			at := slices.IndexFunc(kept, func(o profile.Thread) bool { return o.Merged > 0 && o.Name == name })
			if at < 0 {
				at, kept = len(kept), append(kept, profile.Thread{Name: name, Process: t.Process, Exited: true})
			}
			kept[at].Merged++
			kept[at].Add(&t.Counts)
		} else {
			kept = append(kept, t)
		}
	}
	p.Threads = kept
}

// anonymize takes out what only this machine and this run's directories have.
func (b *bench) anonymize(p *profile.Profile) {
	home, _ := os.UserHomeDir()
	repository := strings.TrimSuffix(b.source, "/"+testdata)
	paths := strings.NewReplacer(b.source, "/src", repository, "/repository", filepath.Dir(repository), "/projects", b.dir, "/srv", cmp.Or(home, "/root"), "/home")
	p.Host, p.Containers, p.Target.Name = profile.Host{Arch: p.Host.Arch, CPUs: p.Host.CPUs}, nil, filepath.Base(p.Target.Name)
	for i := range p.Threads {
		p.Threads[i].Cgroup = ""
	}
	for i := range p.Sites {
		for j, o := range p.Sites[i].Objects {
			p.Sites[i].Objects[j].Name = paths.Replace(o.Name)
		}
	}
	for place := range p.Places() {
		place.File = paths.Replace(place.File)
		for i, f := range place.Stack {
			place.Stack[i].File, place.Stack[i].Module = paths.Replace(f.File), paths.Replace(f.Module)
		}
	}
}
