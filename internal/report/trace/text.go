package trace

import (
	"bytes"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

type textFormat struct {
	clock *clock
	dumps dumps
	times Times
	// lastNS has when each thread's last event began.
	lastNS map[int]int64
}

// Times says how a line tells when its event began.
type Times int

// The ways to tell the time.
const (
	TimeOfDay     Times = iota
	SinceEpoch          // in seconds
	SincePrevious       // in seconds since the thread's previous line
)

func (t textFormat) time(b []byte, e *event.Event) []byte {
	switch t.times {
	case SinceEpoch:
		return appendSeconds(b, t.clock.startedNS+e.TimeNS)
	case SincePrevious:
		last, seen := t.lastNS[e.TID]
		if remember(t.lastNS, e.TID, e.TimeNS); !seen {
			last = e.TimeNS
		}
		return appendSeconds(append(b, '+'), max(0, e.TimeNS-last))
	}
	return t.clock.append(b, e.TimeNS, time.TimeOnly, time.Local)
}

func appendSeconds(b []byte, ns int64) []byte {
	return appendPadded(append(appendInt(b, ns/1e9), '.'), ns%1e9/1e3, 6)
}

func (t textFormat) head(b []byte, e *event.Event) []byte {
	b = append(t.time(b, e), ' ')
	b = append(appendEscaped(b, e.Thread), '[')
	if e.TID != e.PID {
		b = append(appendInt(b, e.PID), '/')
	}
	return append(appendInt(b, e.TID), "] "...)
}

func (t textFormat) call(b []byte, c *event.Call) []byte {
	b = append(t.head(b, &c.Event), c.Name...)
	if c.ABI != abi.Native {
		b = append(append(b, '@'), c.ABI.String()...)
	}
	b = append(b, '(')
	for i, show := range decoderOf(c).params {
		before := len(b)
		if i > 0 {
			b = append(b, ", "...)
		}
		start := len(b)
		if b = show(b, c); len(b) == start {
			b = b[:before]
		}
	}
	b = appendResult(append(b, ") = "...), c)
	switch {
	case decoderOf(c).result == "never":
		return b
	case c.Unfinished || c.Inherited:
		b = append(b, " <at least "...)
	default:
		b = append(b, " <"...)
	}
	return append(appendDuration(b, c.DurationNS), '>')
}

func appendResult(b []byte, c *event.Call) []byte {
	switch {
	case decoderOf(c).result == "never":
		return append(b, '?')
	case c.Unfinished:
		return append(b, "? (unfinished)"...)
	case abi.IsRestart(c.Ret):
		return append(b, "? (interrupted by a signal)"...)
	case !c.Succeeded():
		b = append(append(b, "-1 "...), abi.ErrnoName(int(-c.Ret))...)
		return append(append(append(b, " ("...), syscall.Errno(-c.Ret).Error()...), ')')
	case c.ReturnsFD:
		return appendDescriptor(b, int32(c.Ret), c.Descriptors[event.Result])
	case decoderOf(c).result == "address" || decoderOf(c).result == "mode":
		return decoderOf(c).showResult(b, uint64(c.Ret))
	case decoderOf(c).showResult != nil:
		number := appendInt(b, c.Ret)
		if b = decoderOf(c).showResult(append(number, " ("...), uint64(c.Ret)); bytes.HasSuffix(b, []byte("(0")) {
			return b[:len(number)]
		}
		return append(b, ')')
	}
	return appendInt(b, c.Ret)
}

func (t textFormat) signal(b []byte, s *event.Signal) []byte {
	b = append(append(t.head(b, &s.Event), "--- "...), abi.SignalName(s.Number)...)
	if info, known := infoOf(s); known {
		if cause := abi.SignalCause(s.Number, info.code); cause != "" {
			b = append(append(b, ": "...), cause...)
		}
		b = append(info.appendDetails(append(b, " {"...)), '}')
	}
	return append(b, " ---"...)
}

func (t textFormat) exit(b []byte, e *event.Exit) []byte {
	if b = append(t.head(b, &e.Event), "+++ "...); e.Status.Signaled() {
		return append(appendDeath(b, e.Status), " +++"...)
	}
	return append(appendInt(append(b, "exited with "...), e.Status.ExitStatus()), " +++"...)
}

func faultName(f *event.Fault) string {
	if f.Major {
		return "major"
	}
	return "minor"
}

func (t textFormat) fault(b []byte, f *event.Fault) []byte {
	b = append(append(t.head(b, &f.Event), "--- "...), faultName(f)...)
	return append(appendHex(append(b, " fault at "...), f.Address), " ---"...)
}

func (t textFormat) lost(b []byte, timeNS, count int64) []byte {
	b = append(t.time(b, &event.Event{TimeNS: timeNS}), " --- lost "...)
	return append(append(b, units.Plural(count, "event")...), " ---"...)
}

// shownCallers keeps a line readable. JSON has the whole stack.
const shownCallers = 3

func (textFormat) stack(frames []profile.Frame) (b []byte) {
	callers := callersOf(frames)
	for i, frame := range callers[:min(len(callers), shownCallers)] {
		b = appendEscaped(append(b, []string{" in ", " from "}[min(i, 1)]...), frame.Function)
		if frame.File != "" {
			b = appendEscaped(append(b, " ("...), path.Base(frame.File))
			b = append(appendInt(append(b, ':'), frame.Line), ')')
		}
	}
	return b
}

// callersOf returns the frame that a profile would name, and those beyond it of the same origin.
func callersOf(frames []profile.Frame) []profile.Frame {
	outer := frames[profile.OwnIndex(frames):]
	return slices.DeleteFunc(slices.Clone(outer), func(f profile.Frame) bool { return f.Origin != outer[0].Origin })
}

func (t textFormat) end(b []byte, c *event.Call) []byte {
	if c != nil {
		b = appendDump(b, t.dumps.of(c), c.Ret)
	}
	return append(b, '\n')
}
