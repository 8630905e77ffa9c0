package export

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/profile/window"
	"github.com/ringtoll/ringtoll/internal/report/render"
)

// usualHostProfile is the length of one that does not say: a host has no stacks from before a request.
const usualHostProfile = 10 * time.Second

// selectors are the parameters that choose among a host's processes.
var selectors = []string{"pid", "process", "container", "unit"}

// profileHandler serves everything since the start or, with ?seconds=N, the next N seconds.
type profileHandler struct {
	session live.Session
	slots   chan struct{}

	// Sites do not say whose they are, so a host's stacks go to one request at a time.
	mu     sync.Mutex
	holder *turn
	// tolls is what each process had paid at the last request that named none.
	tolls map[window.Owner]int64
}

type turn struct {
	named bool
	end   context.CancelFunc
	over  chan struct{}
}

// A refusal is an error with its HTTP status.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func (h *profileHandler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// Without the longer deadlines, a long profile is cut short and the client sees that.
	deadline, control := time.Now().Add(longestProfile+clientPatience), http.NewResponseController(w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		http.Error(w, fmt.Sprintf("%d profiles are under way already", mostProfiles), http.StatusServiceUnavailable)
		return
	}
	p, labels, err := h.take(request.Context(), request.URL.Query())
	if err != nil {
		refused := refusal{status: http.StatusInternalServerError}
		errors.As(err, &refused)
		// With this header, `go tool pprof` shows the text.
		w.Header().Set("X-Go-Pprof", "1")
		http.Error(w, err.Error(), refused.status)
		return
	}
	_ = control.SetWriteDeadline(time.Now().Add(clientPatience))
	w.Header().Set("Content-Type", "application/octet-stream")
	_ = render.LabelledPprof(w, p, labels) // fails only when the client has gone
}

func (h *profileHandler) take(ctx context.Context, query url.Values) (_ *profile.Profile, labels map[string]string, _ error) {
	var length time.Duration
	if query.Has("seconds") {
		seconds, err := strconv.ParseFloat(query.Get("seconds"), 64)
		if valid := err == nil && seconds > 0 && seconds <= longestProfile.Seconds(); !valid {
			return nil, nil, refusal{http.StatusBadRequest, fmt.Sprintf("seconds must be above 0 and at most %.0f", longestProfile.Seconds())}
		}
		length = time.Duration(seconds * float64(time.Second))
	}
	named := slices.ContainsFunc(selectors, query.Has)
	before, err := h.session.Snapshot()
	switch {
	case err != nil:
		return nil, nil, err
	case before.Target.Host:
		if length == 0 {
			length = usualHostProfile
		}
		return h.takeOnHost(ctx, before, query, named, length)
	case named:
		return nil, nil, refusal{http.StatusBadRequest, "only `ringtoll export --host` can choose a process: leave out all but seconds"}
	case length == 0:
		return before, nil, nil
	}
	p, err := h.since(ctx, before, length)
	return p, nil, err
}

func (h *profileHandler) since(ctx context.Context, before *profile.Profile, length time.Duration) (*profile.Profile, error) {
	select {
	case <-time.After(length):
	case <-ctx.Done(): // if it is the target that ended, the shorter profile is still of use
	}
	after, err := h.session.Snapshot()
	if err != nil {
		return nil, err
	}
	return window.Between(before, after), nil
}

func (h *profileHandler) takeOnHost(ctx context.Context, host *profile.Profile, query url.Values, named bool, length time.Duration,
) (*profile.Profile, map[string]string, error) {
	processes := slices.DeleteFunc(window.Groups(host, window.ByProcess), func(g window.Group) bool { return !g.Alive || !matches(g.Owner, query) })
	if len(processes) == 0 {
		return nil, nil, refusal{http.StatusNotFound, "no live process matches: name one by pid, process, container or unit, as " + MetricsPath + " spells them"}
	}
	ctx, release, err := h.awaitTurn(ctx, named)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	// Only now are the stacks of the request before all in the past.
	before, err := h.session.Snapshot()
	if err != nil {
		return nil, nil, err
	}
	if !named {
		processes = []window.Group{h.costliestLately(processes)}
	}
	processes = processes[:min(len(processes), live.MaxWatched)]
	var pids []int
	for _, g := range processes {
		pids = append(pids, g.PID)
	}
	h.session.Watch(pids...)
	defer h.session.Watch()
	p, err := h.since(ctx, before, length)
	if err != nil {
		return nil, nil, err
	}
	p.Threads = slices.DeleteFunc(p.Threads, func(t profile.Thread) bool { return !slices.Contains(pids, t.PID) })
	p.Target.Name = processes[0].Process
	return p, sharedLabels(processes), nil
}

func namesOf(o window.Owner) map[string]string {
	return map[string]string{"process": labelText(o.Process), "container": labelText(o.Container), "unit": labelText(o.Unit)}
}

func matches(o window.Owner, query url.Values) bool {
	names := namesOf(o)
	names["pid"] = strconv.Itoa(o.PID)
	return !slices.ContainsFunc(selectors, func(key string) bool { return query.Has(key) && query.Get(key) != names[key] })
}

// sharedLabels returns the names that all the processes have in common.
func sharedLabels(processes []window.Group) map[string]string {
	labels := namesOf(processes[0].Owner)
	for _, g := range processes {
		for key, name := range namesOf(g.Owner) {
			if name == "" || name != labels[key] {
				delete(labels, key)
			}
		}
	}
	return labels
}

// costliestLately must be called within a turn.
func (h *profileHandler) costliestLately(processes []window.Group) window.Group {
	costliest, tolls := processes[0], map[window.Owner]int64{}
	for _, g := range processes {
		if tolls[g.Owner] = g.TollNS; g.TollNS-h.tolls[g.Owner] > costliest.TollNS-h.tolls[costliest.Owner] {
			costliest = g
		}
	}
	h.tolls = tolls
	return costliest
}

// awaitTurn lets a request that names a process cut short one that does not: a continuous profiler
// has one under way at all times.
func (h *profileHandler) awaitTurn(ctx context.Context, named bool) (_ context.Context, release func(), _ error) {
	h.mu.Lock()
	previous := h.holder
	if previous != nil && (previous.named || !named) {
		h.mu.Unlock()
		return nil, nil, refusal{http.StatusServiceUnavailable, "a host gives one profile at a time, and another is under way"}
	}
	ctx, end := context.WithCancel(ctx)
	mine := &turn{named, end, make(chan struct{})}
	h.holder = mine
	h.mu.Unlock()
	if previous != nil {
		previous.end()
		<-previous.over
	}
	return ctx, func() {
		end()
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.holder == mine {
			h.holder = nil
		}
		close(mine.over)
	}, nil
}
