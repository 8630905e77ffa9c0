package trace

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

type jsonFormat struct {
	clock    *clock
	argument []byte
}

func (j *jsonFormat) head(b []byte, kind profile.Kind, name string, e *event.Event, durationNS int64) []byte {
	b = append(append(append(b, `{"kind":"`...), kind...), `","name":`...)
	b = append(appendJSONString(b, name), `,"time":"`...)
	b = append(j.clock.append(b, e.TimeNS, "2006-01-02T15:04:05", time.UTC), `Z","time_ns":`...)
	b = append(appendInt(b, e.TimeNS), `,"pid":`...)
	b = append(appendInt(b, e.PID), `,"tid":`...)
	b = append(appendInt(b, e.TID), `,"thread":`...)
	b = append(appendJSONString(b, e.Thread), `,"duration_ns":`...)
	return appendInt(b, durationNS)
}

func (j *jsonFormat) call(b []byte, c *event.Call) []byte {
	b = j.head(b, profile.KindSyscall, c.Name, &c.Event, c.DurationNS)
	if c.ABI != abi.Native {
		b = appendJSONString(append(b, `,"abi":`...), c.ABI.String())
	}
	b = append(b, `,"args":[`...)
	for i, p := range decoderOf(c).params {
		if j.argument = p.show(j.argument[:0], c, i); len(j.argument) > 0 {
			b = appendJSONString(separated(b), j.argument)
		}
	}
	b = append(b, `],"paths":[`...)
	last := ""
	for name := range namesOf(c) {
		if name != last {
			b, last = appendJSONString(separated(b), name), name
		}
	}
	b = append(b, `],"result":`...)
	switch {
	case decoderOf(c).result == "never":
		b = append(b, `null`...)
	case c.Unfinished:
		b = append(b, `null,"unfinished":true`...)
	case abi.IsRestart(c.Ret):
		b = append(b, `null,"interrupted":true`...)
	case !c.Succeeded():
		b = appendJSONString(append(b, `-1,"error":`...), abi.ErrnoName(int(-c.Ret)))
	default:
		b = appendInt(b, c.Ret)
	}
	if c.Inherited {
		b = append(b, `,"began_earlier":true`...)
	}
	return b
}

// separated adds a comma unless a list has just begun.
func separated(b []byte) []byte {
	if b[len(b)-1] == '[' {
		return b
	}
	return append(b, ',')
}

func (j *jsonFormat) signal(b []byte, s *event.Signal) []byte {
	b = j.head(b, profile.KindSignal, abi.SignalName(s.Number), &s.Event, 0)
	if cause := abi.SignalCause(s.Number, s.Code); cause != "" {
		b = appendJSONString(append(b, `,"cause":`...), cause)
	}
	return b
}

func (j *jsonFormat) fault(b []byte, f *event.Fault) []byte {
	b = j.head(b, profile.KindFault, faultName(f), &f.Event, 0)
	return append(appendHex(append(b, `,"address":"`...), f.Address), '"')
}

func (j *jsonFormat) lost(b []byte, timeNS, count int64) []byte {
	return appendInt(append(j.head(b, "lost", "lost", &event.Event{TimeNS: timeNS}, 0), `,"count":`...), count)
}

func appendPlace(b []byte, frame profile.Frame) []byte {
	b = appendJSONString(append(b, `"function":`...), frame.Function)
	b = appendJSONString(append(b, `,"file":`...), frame.File)
	return appendInt(append(b, `,"line":`...), frame.Line)
}

func (*jsonFormat) stack(frames []profile.Frame) (b []byte) {
	if len(frames) == 0 {
		return nil
	}
	b = append(appendPlace(append(b, ','), callersOf(frames)[0]), `,"stack":[`...)
	for _, frame := range frames {
		b = appendPlace(append(separated(b), '{'), frame)
		b = append(appendJSONString(append(b, `,"module":`...), frame.Module), '}')
	}
	return append(b, ']')
}

func (*jsonFormat) end(b []byte) []byte { return append(b, '}', '\n') }
