// Package workload turns saved recordings into the calls that a filter would see.
package workload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// A Recording is a saved profile and the path that it came from.
type Recording struct {
	Path string
	*profile.Profile
}

// A Call sums the recorded calls of one name through one ABI.
type Call struct {
	Name  string
	ABI   abi.ABI
	Call  filter.Call // with zero arguments
	Count int64
	// Sites made calls of this name, the busiest first. A site does not say through which ABI.
	Sites []profile.Site
}

// A Workload is the sum of some recordings from one architecture.
type Workload struct {
	Recordings []Recording
	Native     abi.ABI
	Calls      []Call // the commonest first
}

// Load reads and sums recordings. It returns nil for no paths.
func Load(paths []string) (*Workload, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var recordings []Recording
	for _, path := range paths {
		p, err := profile.Load(path)
		if err != nil {
			return nil, err
		}
		recordings = append(recordings, Recording{path, p})
	}
	return Sum(recordings...)
}

// Sum adds up at least one recording.
func Sum(recordings ...Recording) (*Workload, error) {
	w := &Workload{Recordings: recordings}
	counts := map[filter.Call]int64{}
	sites := map[string][]profile.Site{}
	for i, r := range recordings {
		native, err := policy.ParseNative(r.Host.Arch)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Path, err)
		}
		if i > 0 && native != w.Native {
			return nil, fmt.Errorf("%s was recorded on %v and %s on %v; take one architecture at a time",
				recordings[0].Path, w.Native, r.Path, native)
		}
		w.Native = native
		for _, row := range r.Totals.Syscalls {
			call, ok := callOf(row, native)
			if !ok && row.Name != profile.OtherSyscalls {
				return nil, fmt.Errorf("%s holds a syscall %.40q that this ringtoll does not know; use the version that recorded it", r.Path, row.Name)
			}
			if ok {
				counts[call] += row.Count
			}
		}
		for _, site := range r.Sites {
			if site.Kind == profile.KindSyscall {
				sites[site.Name] = append(sites[site.Name], site)
			}
		}
	}
	for call, count := range counts {
		a, _ := call.ABI()
		name := abi.Name(a, int(int32(call.Nr)))
		slices.SortStableFunc(sites[name], func(a, b profile.Site) int { return cmp.Compare(b.Count, a.Count) })
		w.Calls = append(w.Calls, Call{name, a, call, count, sites[name]})
	}
	slices.SortFunc(w.Calls, func(a, b Call) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ABI, b.ABI))
	})
	return w, nil
}

func callOf(row profile.Syscall, native abi.ABI) (filter.Call, bool) {
	a, ok := abi.Parse(cmp.Or(row.ABI, native.String()))
	if !ok {
		return filter.Call{}, false
	}
	return filter.Spelled(a, row.Name)
}

// Short returns the first recording whose totals may lack calls, or nil.
func (w *Workload) Short() *Recording {
	for i, r := range w.Recordings {
		if !r.Complete || r.Totals.Syscall(profile.OtherSyscalls).Count > 0 {
			return &w.Recordings[i]
		}
	}
	return nil
}

// Samples returns every call's samples. A nil workload has none.
func (w *Workload) Samples() (samples []compile.Sample) {
	if w != nil {
		for _, call := range w.Calls {
			samples = append(samples, call.Samples()...)
		}
	}
	return samples
}

// Samples shares c's count out among the recorded arguments, or gives it all to zero arguments.
func (c Call) Samples() (samples []compile.Sample) {
	index := map[filter.Call]int{}
	var seen float64
	for _, site := range c.Sites {
		for _, args := range site.Args {
			call := c.With(args)
			if _, ok := index[call]; !ok {
				index[call] = len(samples)
				samples = append(samples, compile.Sample{Call: call})
			}
			count := float64(max(args.Count, 1))
			samples[index[call]].Count += count
			seen += count
		}
	}
	if samples == nil {
		return []compile.Sample{{Call: c.Call, Count: float64(c.Count)}}
	}
	for i := range samples {
		samples[i].Count *= float64(c.Count) / seen
	}
	return samples
}

// With returns c's call with recorded arguments.
func (c Call) With(args profile.Args) filter.Call {
	call := c.Call
	call.Args = args.Values
	return call
}

// Where names a site's place in the user's code. It is untrusted text.
func Where(function, file string, line int) string {
	if file == "" {
		return cmp.Or(function, "an unknown place")
	}
	return fmt.Sprintf("%s (%s:%d)", function, file, line)
}
