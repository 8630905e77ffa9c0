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
	exit(b []byte, e *event.Exit) []byte
	lost(b []byte, timeNS, count int64) []byte
	stack(frames []profile.Frame) []byte
	// end is given the call that the line is about, or nil.
	end(b []byte, c *event.Call) []byte
}

// An Output says how to print the events that a Filter lets through.
type Output struct {
	// Format is text, json or perfetto.
	Format string
	Times  Times
	// Summary adds a table of the calls at the end, sorted as SummaryOrder says.
	Summary      bool
	SummaryOrder string
	// OnlyDeaths leaves out the processes that end by themselves.
	OnlyDeaths bool
}

// A Printer writes events as lines without ever waiting for its reader: those that find no room
// are counted, and the count is written where they would have been.
//
// Its methods are for one goroutine at a time, but for Failed.
type Printer struct {
	output  Output
	summary summary
	// silent says that there are no lines but the summary's, and opened that there has been one.
	silent, opened bool
	format         format
	clock          clock
	queue          *queue
	line           []byte

	frames func(event.StackID) []profile.Frame
	stacks map[event.StackID][]byte

	// unreported are the lost events since the last line, and lostSinceNS when the first was.
	lost, unreported, lostSinceNS int64
	// unseen are the lost events that the summary lacks too.
	unseen int64
}

// NewPrinter returns a Printer that writes to w until Close or Discard.
func NewPrinter(w io.Writer, f *Filter, output Output) *Printer {
	p := &Printer{output: output, silent: f.CountOnly, queue: newQueue(w), stacks: map[event.StackID][]byte{}}
	if output.Summary {
		p.summary = summary{}
	}
	switch lines := (jsonFormat{clock: &p.clock, dumps: f.dumps}); output.Format {
	case "json":
		p.format = &lines
	case "perfetto":
		p.format = &perfettoFormat{json: lines, tracks: map[int]*track{}}
	default:
		p.format = textFormat{clock: &p.clock, dumps: f.dumps, times: output.Times, lastNS: map[int]int64{}}
	}
	return p
}

// Begin comes before any event. It says from when their times count, and how to name their stacks.
func (p *Printer) Begin(started time.Time, frames func(event.StackID) []profile.Frame) {
	p.clock, p.frames = clock{startedNS: started.UnixNano()}, frames
}

// Call prints a syscall.
func (p *Printer) Call(c *event.Call) {
	if p.summary != nil {
		p.summary.add(c)
	}
	if p.makeRoom(c.TimeNS + c.DurationNS) {
		p.send(p.format.call(p.line[:0], c), c.Stack, c)
	}
}

// Exit prints the end of a process.
func (p *Printer) Exit(e *event.Exit) {
	if (e.Status.Signaled() || !p.output.OnlyDeaths) && p.makeRoom(e.TimeNS) {
		p.send(p.format.exit(p.line[:0], e), 0, nil)
	}
}

// Signal prints a signal.
func (p *Printer) Signal(s *event.Signal) {
	if p.makeRoom(s.TimeNS) {
		p.send(p.format.signal(p.line[:0], s), s.Stack, nil)
	}
}

// Fault prints a page fault.
func (p *Printer) Fault(f *event.Fault) {
	if p.makeRoom(f.TimeNS) {
		p.send(p.format.fault(p.line[:0], f), f.Stack, nil)
	}
}

// Lost counts events that never reached the Printer. With a count of 0, it only reports earlier
// losses if there is room by now.
func (p *Printer) Lost(timeNS, count int64) {
	p.unseen += count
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
	if p.silent {
		return false
	}
	if p.queue.full() {
		p.count(timeNS, 1)
		return false
	}
	p.reportLost()
	return true
}

func (p *Printer) reportLost() {
	if p.unreported > 0 && (!p.silent || p.output.Format == "json") {
		p.send(p.format.lost(p.line[:0], p.lostSinceNS, p.unreported), 0, nil)
		p.unreported = 0
	}
}

// remember bounds the memory of a cache, by starting it anew when it is full.
func remember[K comparable, V any](cache map[K]V, key K, value V) {
	const mostEntries = 20_000
	if len(cache) >= mostEntries {
		clear(cache)
	}
	cache[key] = value
}

func (p *Printer) open() {
	if !p.opened && p.output.Format == "perfetto" {
		p.queue.add([]byte(perfettoOpening))
	}
	p.opened = true
}

func (p *Printer) send(line []byte, id event.StackID, c *event.Call) {
	p.open()
	if id != 0 {
		stack, known := p.stacks[id]
		if !known {
			stack = p.format.stack(p.frames(id))
			remember(p.stacks, id, stack)
		}
		line = append(line, stack...)
	}
	p.line = p.format.end(line, c)
	p.queue.add(p.line)
}

// Failed is closed once a write has failed.
func (p *Printer) Failed() <-chan struct{} { return p.queue.failed }

// Written returns how many bytes the reader has taken. Any goroutine may call it.
func (p *Printer) Written() int64 { return p.queue.written.Load() }

// Close waits until every line is written. It returns how many events were lost, and why a write failed.
func (p *Printer) Close() (lost int64, err error) {
	p.reportLost()
	switch {
	case p.output.Format == "perfetto":
		p.open()
		p.queue.add([]byte(perfettoClosing))
	case p.summary != nil && p.output.Format == "json":
		p.queue.add(summaryLines(p.summary.rows(p.output.SummaryOrder)))
	case p.summary != nil:
		p.queue.add(summaryTable(p.summary.rows(p.output.SummaryOrder), p.unseen))
	}
	return p.lost, p.queue.close()
}

// Discard is Close for a trace that never began.
func (p *Printer) Discard() { _ = p.queue.close() }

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
