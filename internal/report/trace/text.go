package trace

import (
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

type textFormat struct{ clock *clock }

func (t textFormat) head(b []byte, e *event.Event) []byte {
	b = append(t.clock.append(b, e.TimeNS, time.TimeOnly, time.Local), ' ')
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
	for i, p := range decoderOf(c).params {
		before := len(b)
		if i > 0 {
			b = append(b, ", "...)
		}
		start := len(b)
		if b = p.show(b, c, i); len(b) == start {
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
	case decoderOf(c).result == "address":
		return appendHex(b, uint64(c.Ret))
	}
	return appendInt(b, c.Ret)
}

func (t textFormat) signal(b []byte, s *event.Signal) []byte {
	b = append(append(t.head(b, &s.Event), "--- "...), abi.SignalName(s.Number)...)
	if cause := abi.SignalCause(s.Number, s.Code); cause != "" {
		b = append(append(b, ": "...), cause...)
	}
	return append(b, " ---"...)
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
	b = append(t.clock.append(b, timeNS, time.TimeOnly, time.Local), " --- lost "...)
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

func (textFormat) end(b []byte) []byte { return append(b, '\n') }
