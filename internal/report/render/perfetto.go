package render

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A traceEvent is one of the Trace Event format. Times are whole microseconds, so that no rounding
// in a reader can make neighbours overlap.
type traceEvent struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat"`
	PID      int            `json:"pid"`
	TID      int            `json:"tid"`
	At       int64          `json:"ts"`
	Length   int64          `json:"dur,omitempty"`
	Args     map[string]any `json:"args"`
}

func (e *traceEvent) end() int64 { return e.At + e.Length }

const nsPerMicrosecond = 1000

// Perfetto writes a timeline in Trace Event JSON: the rates of crossings as counters, and on each
// thread's track its stalls and what it did during any stall.
func Perfetto(w io.Writer, p *profile.Profile) error {
	if p.Backend == profile.BackendPtrace {
		return errors.New("the ptrace backend sees no time, so there is no timeline: record as root, with eBPF")
	}
	events := []traceEvent{nameEvent("process_name", p.Target.PID, p.Target.PID, p.Target.Name)}
	tracks, named := threadTracks(p), map[int]bool{p.Target.PID: true}
	processes := map[int]string{}
	for i := range p.Threads {
		processes[p.Threads[i].PID] = p.Threads[i].Process
	}
	for _, id := range slices.SortedFunc(maps.Keys(tracks), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		pid, tid, track := id[0], id[1], tracks[id]
		if !named[pid] {
			named[pid], events = true, append(events, nameEvent("process_name", pid, pid, cmp.Or(processes[pid], track.name)))
		}
		events = append(append(events, nameEvent("thread_name", pid, tid, track.name)), track.nested()...)
	}
	return termtext.WriteJSONLine(w, map[string]any{"displayTimeUnit": "ms", "traceEvents": append(events, rateCounters(p)...)})
}

func nameEvent(what string, pid, tid int, name string) traceEvent {
	return traceEvent{Phase: "M", Name: what, Category: "__metadata", PID: pid, TID: tid, Args: map[string]any{"name": termtext.Text(name)}}
}

type threadTrack struct {
	name           string
	stalls, slices []traceEvent
}

func threadTracks(p *profile.Profile) map[[2]int]*threadTrack {
	tracks := map[[2]int]*threadTrack{}
	place := func(s *profile.Slice, category, name string) (*threadTrack, traceEvent) {
		id := [2]int{s.PID, s.TID}
		if tracks[id] == nil {
			tracks[id] = &threadTrack{name: s.Thread}
		}
		start, end := s.AtNS/nsPerMicrosecond, (s.AtNS+s.NS)/nsPerMicrosecond
		args := map[string]any{"stack": strings.Join(frameLines(s.Stack), "\n")}
		return tracks[id], traceEvent{"X", termtext.Text(name), category, s.PID, s.TID, start, end - start, args}
	}
	for i := range p.Stalls {
		s := &p.Stalls[i]
		track, event := place(&profile.Slice{AtNS: s.AtNS, NS: s.NS, PID: s.PID, TID: s.TID, Thread: s.Thread, Place: s.Place}, "stall", "stall: "+stallStory(s))
		event.Args["cause"], event.Args["parts_ns"] = s.Cause, s.Parts
		track.stalls = append(track.stalls, event)
		for j := range s.Slices {
			slice := &s.Slices[j]
			track, event := place(slice, slice.State, activity(slice.State, slice.Call, slice.Place))
			track.slices = append(track.slices, event)
		}
	}
	return tracks
}

// nested returns the track's events such that any two are apart, or one holds the other.
func (t *threadTrack) nested() []traceEvent {
	stalls := withoutOverlaps(t.stalls)
	events := slices.Clone(stalls)
	for _, slice := range withoutOverlaps(t.slices) {
		for _, stall := range stalls {
			for _, edge := range []int64{stall.At, stall.end()} {
				if slice.At < edge && edge < slice.end() {
					head := slice
					head.Length, slice.At, slice.Length = edge-slice.At, edge, slice.end()-edge
					events = append(events, head)
				}
			}
		}
		events = append(events, slice)
	}
	slices.SortStableFunc(events, outerFirst)
	return events
}

func outerFirst(a, b traceEvent) int {
	return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(b.Length, a.Length))
}

// withoutOverlaps is needed because stalls at the same time each tell what the other threads did.
func withoutOverlaps(events []traceEvent) (apart []traceEvent) {
	var free int64
	for _, e := range slices.SortedStableFunc(slices.Values(events), outerFirst) {
		if start, end := max(e.At, free), e.end(); end > start {
			e.At, e.Length, free = start, end-start, end
			apart = append(apart, e)
		}
	}
	return apart
}

func rateCounters(p *profile.Profile) (events []traceEvent) {
	for _, kind := range profile.Kinds {
		if _, seen := p.Totals.Total(kind); !seen || len(p.Timeline) == 0 {
			continue
		}
		var start int64
		from := func(rate float64) {
			events = append(events, traceEvent{
				Phase: "C", Name: kindTitles[kind], Category: "rate", PID: p.Target.PID, TID: p.Target.PID, At: start / nsPerMicrosecond,
				Args: map[string]any{"a second": rate},
			})
		}
		for i := range p.Timeline {
			if end := p.Timeline[i].EndNS; end > start {
				from(float64(countIn(&p.Timeline[i], kind)) * 1e9 / float64(end-start))
				start = end
			}
		}
		from(0)
	}
	return events
}
