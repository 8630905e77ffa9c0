package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// A stallTimeline is the data that web/timeline.js draws. Its times count from the stall's start.
type stallTimeline struct {
	Title   string          `json:"title"`
	Summary string          `json:"summary"`
	NS      int64           `json:"ns"`
	Tracks  []timelineTrack `json:"tracks"`
}

// The first track is the stalled thread's, and the busiest of the others follow.
type timelineTrack struct {
	Thread string          `json:"thread"`
	Slices []timelineSlice `json:"slices"`
}

func (t *timelineTrack) busyNS() (ns int64) {
	for _, slice := range t.Slices {
		ns += slice.NS
	}
	return ns
}

type timelineSlice struct {
	AtNS  int64    `json:"at"`
	NS    int64    `json:"ns"`
	State string   `json:"state"`
	Label string   `json:"label"`
	Stack []string `json:"stack"`
}

func stallTimelines(p *profile.Profile) (timelines []stallTimeline) {
	for i := range p.Stalls {
		stall := &p.Stalls[i]
		if stall.NS <= 0 {
			continue
		}
		when := p.Started.Add(time.Duration(stall.AtNS)).UTC().Format("15:04:05.000")
		t := stallTimeline{
			Title:   termtext.Text(fmt.Sprintf("%s in %s at %s", units.Duration(stall.NS), stall.Thread, when)),
			Summary: termtext.Text(stallStory(stall)),
			NS:      stall.NS,
		}
		var tids []int
		trackOf := func(tid int, name string) *timelineTrack {
			if !slices.Contains(tids, tid) {
				tids = append(tids, tid)
				t.Tracks = append(t.Tracks, timelineTrack{termtext.Text(fmt.Sprintf("%s (%d)", name, tid)), []timelineSlice{}})
			}
			return &t.Tracks[slices.Index(tids, tid)]
		}
		trackOf(stall.TID, stall.Thread)
		for j := range stall.Slices {
			slice := &stall.Slices[j]
			start, end := max(slice.AtNS-stall.AtNS, 0), min(slice.AtNS+slice.NS-stall.AtNS, stall.NS)
			if track := trackOf(slice.TID, slice.Thread); end > start {
				label := termtext.Text(activity(slice.State, slice.Call, slice.Place))
				track.Slices = append(track.Slices, timelineSlice{start, end - start, slice.State, label, frameLines(slice.Stack)})
			}
		}
		slices.SortStableFunc(t.Tracks[1:], func(a, b timelineTrack) int { return cmp.Compare(b.busyNS(), a.busyNS()) })
		timelines = append(timelines, t)
	}
	return timelines
}

var stateTitles = map[string]string{
	profile.CauseCPU: "running", profile.CauseKernel: "in the kernel", profile.CauseBlocked: "held up", profile.CauseRunnable: "waiting for a CPU",
}

// activity says what a thread did, as in "handle app.c:48: held up in futex".
func activity(state, call string, at profile.Place) string {
	doing := cmp.Or(stateTitles[state], state)
	if call != "" && state == profile.CauseKernel {
		doing = "in " + call
	} else if call != "" {
		doing += " in " + call
	}
	return listed(": ", advise.Where(at), doing)
}

func stallStory(stall *profile.Stall) string {
	text := listed(" at ", advise.StallCause(stall), advise.Where(stall.Place))
	if stall.WokenBy != nil && stall.Cause == profile.CauseBlocked {
		text += "; " + endedBy(stall.Reason, advise.WakerName(stall.WokenBy))
	}
	return text
}

// frameLines returns the innermost frames of a stack, ready to show.
func frameLines(stack []profile.Frame) []string {
	const most = 24
	lines := []string{}
	for _, frame := range stack[:min(len(stack), most)] {
		lines = append(lines, termtext.Text(place(frame.Function, frame.File, frame.Line)))
	}
	return lines
}
