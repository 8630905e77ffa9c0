package trace

import (
	"encoding/hex"
	"strconv"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

type jsonFormat struct {
	clock    *clock
	dumps    dumps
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
	return j.callDetails(j.head(b, profile.KindSyscall, c.Name, &c.Event, c.DurationNS), c)
}

func (j *jsonFormat) callDetails(b []byte, c *event.Call) []byte {
	if c.ABI != abi.Native {
		b = appendJSONString(append(b, `,"abi":`...), c.ABI.String())
	}
	b = append(b, `,"args":[`...)
	for _, show := range decoderOf(c).params {
		if j.argument = show(j.argument[:0], c); len(j.argument) > 0 {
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
		if b = appendInt(b, c.Ret); decoderOf(c).showResult != nil && decoderOf(c).result != "address" {
			b = append(decoderOf(c).showResult(append(b, `,"meaning":"`...), uint64(c.Ret)), '"')
		}
	}
	if data := j.dumps.of(c); len(data) > 0 {
		b = append(hex.AppendEncode(append(b, `,"data":"`...), data), '"')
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
	return appendSignalFields(j.head(b, profile.KindSignal, abi.SignalName(s.Number), &s.Event, 0), s)
}

func appendSignalFields(b []byte, s *event.Signal) []byte {
	info, known := infoOf(s)
	if !known {
		return b
	}
	if cause := abi.SignalCause(s.Number, info.code); cause != "" {
		b = appendJSONString(append(b, `,"cause":`...), cause)
	}
	if b = append(info.appendCode(append(b, `,"code":"`...)), '"'); info.hasSender {
		b = appendUnsigned(append(appendInt(append(b, `,"sender_pid":`...), info.pid), `,"sender_uid":`...), uint64(uint32(info.uid)))
	}
	if info.isAddress {
		b = appendAddressField(b, info.address)
	}
	return b
}

func appendAddressField(b []byte, address uint64) []byte {
	return append(appendHex(append(b, `,"address":"`...), address), '"')
}

func exitName(e *event.Exit) string {
	if e.Status.Signaled() {
		return "killed"
	}
	return "exited"
}

func (j *jsonFormat) exit(b []byte, e *event.Exit) []byte {
	return appendExitFields(j.head(b, "exit", exitName(e), &e.Event, 0), e)
}

func appendExitFields(b []byte, e *event.Exit) []byte {
	if !e.Status.Signaled() {
		return appendInt(append(b, `,"status":`...), e.Status.ExitStatus())
	}
	b = appendJSONString(append(b, `,"signal":`...), abi.SignalName(int(e.Status.Signal())))
	return strconv.AppendBool(append(b, `,"core_dumped":`...), e.Status.CoreDump())
}

func (j *jsonFormat) fault(b []byte, f *event.Fault) []byte {
	return appendAddressField(j.head(b, profile.KindFault, faultName(f), &f.Event, 0), f.Address)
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

func (*jsonFormat) end(b []byte, _ *event.Call) []byte { return append(b, '}', '\n') }
