package trace

import (
	"io"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A format appends events as lines, without their stacks and their ends.
type format interface {
	call(b []byte, c *event.Call) []byte
	signal(b []byte, s *event.Signal) []byte
	fault(b []byte, f *event.Fault) []byte
	lost(b []byte, timeNS, count int64) []byte
	stack(frames []profile.Frame) []byte
	end(b []byte) []byte
}

// A Printer writes events as lines without ever waiting for its reader: those that find no room
// are counted, and the count is written where they would have been.
//
// Its methods are for one goroutine at a time, but for Failed.
type Printer struct {
	format format
	clock  clock
	queue  *queue
	line   []byte

	frames func(event.StackID) []profile.Frame
	stacks map[event.StackID][]byte

	// unreported are the lost events since the last line, and lostSinceNS when the first was.
	lost, unreported, lostSinceNS int64
}

// NewPrinter returns a Printer that writes text, or JSON Lines, to w until Close.
func NewPrinter(w io.Writer, asJSON bool) *Printer {
	p := &Printer{queue: newQueue(w), stacks: map[event.StackID][]byte{}}
	if p.format = (textFormat{&p.clock}); asJSON {
		p.format = &jsonFormat{clock: &p.clock}
	}
	return p
}

// Begin comes before any event. It says from when their times count, and how to name their stacks.
func (p *Printer) Begin(started time.Time, frames func(event.StackID) []profile.Frame) {
	p.clock, p.frames = clock{startedNS: started.UnixNano()}, frames
}

// Call prints a syscall.
func (p *Printer) Call(c *event.Call) {
	if p.makeRoom(c.TimeNS + c.DurationNS) {
		p.send(p.format.call(p.line[:0], c), c.Stack)
	}
}

// Signal prints a signal.
func (p *Printer) Signal(s *event.Signal) {
	if p.makeRoom(s.TimeNS) {
		p.send(p.format.signal(p.line[:0], s), s.Stack)
	}
}

// Fault prints a page fault.
func (p *Printer) Fault(f *event.Fault) {
	if p.makeRoom(f.TimeNS) {
		p.send(p.format.fault(p.line[:0], f), f.Stack)
	}
}

// Lost counts events that never reached the Printer. With a count of 0, it only reports earlier
// losses if there is room by now.
func (p *Printer) Lost(timeNS, count int64) {
	p.count(timeNS, count)
	if !p.queue.full() {
		p.reportLost()
	}
}

func (p *Printer) count(timeNS, lost int64) {
	if p.unreported == 0 {
		p.lostSinceNS = timeNS
	}
	p.lost, p.unreported = p.lost+lost, p.unreported+lost
}

func (p *Printer) makeRoom(timeNS int64) bool {
	if p.queue.full() {
		p.count(timeNS, 1)
		return false
	}
	p.reportLost()
	return true
}

func (p *Printer) reportLost() {
	if p.unreported > 0 {
		p.send(p.format.lost(p.line[:0], p.lostSinceNS, p.unreported), 0)
		p.unreported = 0
	}
}

// mostStacks bounds the memory of those that are kept as text.
const mostStacks = 10_000

func (p *Printer) send(line []byte, id event.StackID) {
	if id != 0 {
		stack, known := p.stacks[id]
		if !known {
			if len(p.stacks) >= mostStacks {
				clear(p.stacks)
			}
			stack = p.format.stack(p.frames(id))
			p.stacks[id] = stack
		}
		line = append(line, stack...)
	}
	p.line = p.format.end(line)
	p.queue.add(p.line)
}

// Failed is closed once a write has failed.
func (p *Printer) Failed() <-chan struct{} { return p.queue.failed }

// Written returns how many bytes the reader has taken. Any goroutine may call it.
func (p *Printer) Written() int64 { return p.queue.written.Load() }

// Close waits until every line is written. It returns how many events were lost, and why a write failed.
func (p *Printer) Close() (lost int64, err error) {
	p.reportLost()
	return p.lost, p.queue.close()
}

// A clock writes the times of events. It formats each second once.
type clock struct {
	startedNS int64
	second    int64
	prefix    []byte
}

func (c *clock) append(b []byte, timeNS int64, layout string, in *time.Location) []byte {
	now := c.startedNS + timeNS
	if second := now / 1e9; second != c.second || c.prefix == nil {
		c.second, c.prefix = second, time.Unix(second, 0).In(in).AppendFormat(c.prefix[:0], layout)
	}
	return appendPadded(append(append(b, c.prefix...), '.'), now%1e9/1e3, 6)
}
