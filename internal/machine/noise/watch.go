package noise

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"github.com/ringtoll/ringtoll/internal/observe/follow"
)

// A watch is the eBPF programs that report what one CPU does.
type watch struct {
	objects *ebpf.Collection
	hooks   []link.Link
	reader  *ringbuf.Reader
	// lacking names the tracepoints that this kernel does not have.
	lacking []string
}

func startWatch(cpu int) (_ *watch, err error) {
	if err := follow.Available(); err != nil {
		return nil, err
	}
	spec, err := loadCauses()
	if err != nil {
		return nil, err
	}
	if err := spec.Variables[causesVarWatchedCpu].Set(uint32(cpu)); err != nil {
		return nil, err
	}
	cache := btf.NewCache()
	kernel, err := cache.Kernel()
	if err != nil {
		return nil, err
	}
	w := &watch{}
	for name, program := range spec.Programs {
		if _, err := kernel.AnyTypeByName("btf_trace_" + program.AttachTo); err != nil {
			delete(spec.Programs, name)
			if !strings.HasSuffix(program.AttachTo, "_exit") {
				w.lacking = append(w.lacking, program.AttachTo)
			}
		}
	}
	slices.Sort(w.lacking)
	if w.objects, err = ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: cache}); err != nil {
		return nil, fmt.Errorf("load the eBPF programs: %w", err)
	}
	defer func() {
		if err != nil {
			w.close()
		}
	}()
	if w.reader, err = ringbuf.NewReader(w.objects.Maps[causesMapEvents]); err != nil {
		return nil, err
	}
	for name, program := range w.objects.Programs {
		hook, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			return nil, fmt.Errorf("attach to %s: %w", spec.Programs[name].AttachTo, err)
		}
		w.hooks = append(w.hooks, hook)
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
func (w *watch) lost() (n uint64) {
	_ = w.objects.Variables[causesVarLostEvents].Get(&n) // the variable is ours and its size is right
	for _, program := range w.objects.Programs {
		if stats, err := program.Stats(); err == nil {
			n += stats.RecursionMisses
		}
	}
	return n
}

func (w *watch) close() {
	// All at once, because each may wait for a grace period.
	var closing sync.WaitGroup
	for _, hook := range w.hooks {
		closing.Go(func() { hook.Close() })
	}
	closing.Wait()
	if w.reader != nil {
		w.reader.Close()
	}
	w.objects.Close()
}
