package top

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/profile/window"
)

// Summaries writes one summary an interval until ctx ends. It then stops the session, writes one
// for the time that was left, and returns the whole profile.
func Summaries(ctx context.Context, out io.Writer, session live.Session, options Options) (*profile.Profile, error) {
	write := func(s sample) error { return writeSummary(out, s, options) }
	last, err := watch(ctx, session, options.Interval, write)
	whole, stopErr := session.Stop()
	if stopErr != nil {
		return nil, stopErr
	}
	// Rates over a mere sliver of time would be noise.
	if rest := window.Between(last, whole); err == nil && (last.DurationNS == 0 || rest.DurationNS > int64(options.Interval/10)) {
		err = write(sample{whole, rest})
	}
	return whole, err
}

func writeSummary(out io.Writer, s sample, options Options) error {
	w := s.window
	if options.JSON && w.Target.Host {
		return termtext.WriteJSONLine(out, struct {
			*profile.Profile
			Processes []toll.Process `json:"processes"`
		}{w, toll.Processes(w)})
	}
	if options.JSON {
		return termtext.WriteJSONLine(out, w)
	}
	var rates []string
	for _, kind := range profile.Kinds {
		rates = append(rates, string(kind)+" "+rateColumn.format(perSecond(totalOf(&w.Totals, kind), w), false))
	}
	text := []string{headline(s), "a second: " + strings.Join(rates, ", ")}
	lists := []level{{view: threads}, {view: calls}, {view: lines}, {view: peers}, {view: stalls}}
	if w.Target.Host {
		byHeld := slices.Index(groupColumns, heldColumn)
		lists = []level{{view: processes}, {view: processes, sortBy: byHeld}, {view: cgroups}, {view: services}, {view: calls}}
	}
	for _, list := range lists {
		v, source, marked := list.view, w, -1
		if v == stalls {
			source = newStalls(s)
		}
		rows := table([]*profile.Profile{source}, v, scope{}, list.sortBy)
		if groupings[v] != nil {
			marked, rows = list.sortBy, slices.DeleteFunc(rows, func(r row) bool { return r.values[list.sortBy] == 0 })
		}
		if len(rows) > 0 {
			text = append(text, titles(v, marked)+"  "+labelTitles[v])
		}
		for _, r := range rows[:min(len(rows), options.Rows)] {
			if r.note != "" {
				r.label += "; " + r.note
			}
			text = append(text, figures(v, r)+"  "+r.label)
		}
	}
	for _, warning := range w.Warnings {
		text = append(text, "warning: "+warning)
	}
	for i := range text {
		text[i] = termtext.Text(text[i])
	}
	_, err := io.WriteString(out, strings.Join(text, "\n")+"\n\n")
	return err
}

// newStalls returns those of the window, at their times in the whole run.
func newStalls(s sample) *profile.Profile {
	stalls := slices.Clone(s.window.Stalls)
	for i := range stalls {
		stalls[i].AtNS += s.whole.DurationNS - s.window.DurationNS
	}
	return &profile.Profile{Stalls: stalls}
}

const columnWidth = 8

var labelTitles = []string{"THREAD", "CROSSING", "LINE", "PEER", "STALL", "PROCESS", "CGROUP", "UNIT", "STACK"}

// titles marks the column sortBy, if there is one.
func titles(v view, sortBy int) (text string) {
	for i, c := range columns[v] {
		if i == sortBy {
			c.title = "*" + c.title
		}
		text += fmt.Sprintf("%*s", columnWidth, c.title)
	}
	return text
}

func figures(v view, r row) (text string) {
	for i, c := range columns[v] {
		text += fmt.Sprintf("%*s", columnWidth, c.format(r.values[i], r.estimated))
	}
	return text
}
