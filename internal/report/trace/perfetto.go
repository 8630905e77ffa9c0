package trace

import (
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// perfettoFormat writes Trace Event JSON: a track for each thread, and on it a slice for each call.
type perfettoFormat struct {
	json   jsonFormat
	tracks map[int]*track
}

type track struct {
	name  string
	endNS int64
}

const (
	// The list opens with an entry that says nothing, so that each event can begin with its comma.
	perfettoOpening = `{"displayTimeUnit":"ns","traceEvents":[{"ph":"M","name":"ringtoll","pid":0,"tid":0,"ts":0,"args":{}}` + "\n"
	perfettoClosing = "]}\n"
)

func appendMicroseconds(b []byte, ns int64) []byte {
	return appendPadded(append(appendInt(b, ns/1e3), '.'), ns%1e3, 3)
}

func appendEventStart(b []byte, phase, name string, e *event.Event) []byte {
	b = appendJSONString(append(append(append(b, `,{"ph":"`...), phase...), `","name":`...), name)
	return appendInt(append(appendInt(append(b, `,"pid":`...), e.PID), `,"tid":`...), e.TID)
}

// trackOf names the track first, if its name is new.
func (p *perfettoFormat) trackOf(b []byte, e *event.Event) ([]byte, *track) {
	t := p.tracks[e.TID]
	if t != nil && t.name == e.Thread {
		return b, t
	}
	if t == nil {
		t = &track{}
		remember(p.tracks, e.TID, t)
	}
	t.name = e.Thread
	for _, what := range []string{"thread_name", "process_name"} {
		if what == "thread_name" || e.PID == e.TID {
			b = append(appendJSONString(append(appendEventStart(b, "M", what, e), `,"ts":0,"args":{"name":`...), e.Thread), "}}\n"...)
		}
	}
	return b, t
}

func (p *perfettoFormat) call(b []byte, c *event.Call) []byte {
	b, t := p.trackOf(b, &c.Event)
	// A thread that calls exec moves to its leader's track, where it must not overlap the leader's last call.
	start := max(c.TimeNS, t.endNS)
	t.endNS = max(start, c.TimeNS+c.DurationNS)
	b = appendMicroseconds(append(appendEventStart(b, "X", c.Name, &c.Event), `,"cat":"syscall","ts":`...), start)
	b = appendMicroseconds(append(b, `,"dur":`...), t.endNS-start)
	return p.json.callDetails(append(b, `,"args":{"kind":"syscall"`...), c)
}

func (p *perfettoFormat) instant(b []byte, kind, name string, e *event.Event) []byte {
	scope := `","s":"g","ts":`
	if e.TID != 0 {
		b, _ = p.trackOf(b, e)
		scope = `","s":"t","ts":`
	}
	b = append(append(append(appendEventStart(b, "i", name, e), `,"cat":"`...), kind...), scope...)
	return append(append(append(appendMicroseconds(b, max(0, e.TimeNS)), `,"args":{"kind":"`...), kind...), '"')
}

func (p *perfettoFormat) signal(b []byte, s *event.Signal) []byte {
	return appendSignalFields(p.instant(b, "signal", abi.SignalName(s.Number), &s.Event), s)
}

func (p *perfettoFormat) fault(b []byte, f *event.Fault) []byte {
	return appendAddressField(p.instant(b, "fault", faultName(f)+" fault", &f.Event), f.Address)
}

func (p *perfettoFormat) exit(b []byte, e *event.Exit) []byte {
	return appendExitFields(p.instant(b, "exit", exitName(e), &e.Event), e)
}

func (p *perfettoFormat) lost(b []byte, timeNS, count int64) []byte {
	return appendInt(append(p.instant(b, "lost", "lost", &event.Event{TimeNS: timeNS}), `,"count":`...), count)
}

func (p *perfettoFormat) stack(frames []profile.Frame) []byte { return p.json.stack(frames) }

func (*perfettoFormat) end(b []byte, _ *event.Call) []byte { return append(b, "}}\n"...) }
