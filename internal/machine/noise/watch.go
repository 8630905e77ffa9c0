package noise

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/ringtoll/ringtoll/internal/observe/loader"
)

// A watch is the eBPF programs that report what one CPU does.
type watch struct {
	programs *loader.Set
	objects  causesObjects
	reader   *ringbuf.Reader
	// lacking names the tracepoints that this kernel does not have.
	lacking []string
}

func startWatch(cpu int) (*watch, error) {
	spec, err := loadCauses()
	if err != nil {
		return nil, err
	}
	var constants causesVariableSpecs
	if err := spec.Assign(&constants); err != nil {
		return nil, err
	}
	if err := constants.WatchedCpu.Set(uint32(cpu)); err != nil {
		return nil, err
	}
	var tracepoints []string // each only adds a cause, so all are optional
	for _, program := range spec.Programs {
		tracepoints = append(tracepoints, program.AttachTo)
	}
	w := &watch{}
	if w.programs, err = loader.Load(spec, tracepoints, &w.objects); err != nil {
		return nil, err
	}
	w.lacking = slices.DeleteFunc(slices.Clone(w.programs.Lacking()), func(name string) bool { return strings.HasSuffix(name, "_exit") })
	if w.reader, err = ringbuf.NewReader(w.objects.Events); err == nil {
		err = w.programs.Attach()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// drain passes on the events that are there now, without waiting for more.
func (w *watch) drain(each func(*causesEvent)) {
	w.reader.SetDeadline(time.Unix(1, 0))
	var record ringbuf.Record
	var event causesEvent
	for w.reader.ReadInto(&record) == nil {
		if _, err := binary.Decode(record.RawSample, binary.NativeEndian, &event); err == nil {
			each(&event)
		}
	}
}

// lost returns how many events did not fit, or came while their program was already running.
func (w *watch) lost() uint64 {
	n := loader.Value[uint64](w.objects.LostEvents)
	for _, skip := range w.programs.Skips() {
		n += skip.Times
	}
	return n
}

func (w *watch) close() {
	if w.reader != nil {
		w.reader.Close()
	}
	w.programs.Close()
}
