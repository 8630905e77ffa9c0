// Package loader puts BPF programs into the kernel and attaches them.
//
// Everything lives only as long as its descriptor, so nothing stays loaded even when ringtoll is killed.
package loader

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// A Set is the loaded programs and maps of one object file.
type Set struct {
	spec       *ebpf.CollectionSpec
	collection *ebpf.Collection
	optional   []string
	lacking    []string
	hooks      []io.Closer
}

// Omit keeps programs from being loaded. Their fields in the generated struct stay nil.
func Omit(programs ...*ebpf.ProgramSpec) {
	for _, program := range programs {
		program.Type = ebpf.UnspecifiedProgram
	}
}

// Load loads a spec, and fills each of objects, which are pointers to structs that bpf2go
// generated. It does without the optional tracepoints that the kernel lacks. An error that means
// that eBPF cannot be used here at all is an *Unavailable.
func Load(spec *ebpf.CollectionSpec, optional []string, objects ...any) (*Set, error) {
	if !hasCapabilities() {
		return nil, errDenied
	}
	defer indexed.Store(nil)
	cache := kernelTypes()
	kernel, err := cache.Kernel()
	if err != nil {
		return nil, explainBTF(err)
	}
	s := &Set{spec: spec, optional: optional}
	for _, program := range spec.Programs {
		if program.Type == ebpf.UnspecifiedProgram || program.AttachType != ebpf.AttachTraceRawTp {
			continue
		}
		if _, err := kernel.AnyTypeByName("btf_trace_" + program.AttachTo); err == nil {
			continue
		}
		if !slices.Contains(optional, program.AttachTo) {
			return nil, lacks("the tracepoint " + program.AttachTo)
		}
		s.lacking = append(s.lacking, program.AttachTo)
		Omit(program)
	}
	slices.Sort(s.lacking)
	if s.collection, err = ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: cache}); err != nil {
		return nil, explain(fmt.Errorf("loading the eBPF programs: %w", err))
	}
	for _, generated := range objects {
		s.assign(generated)
	}
	return s, nil
}

// assign is ebpf.Collection.Assign, except that it allows for omitted programs and takes nothing
// out of the collection.
func (s *Set) assign(generated any) {
	into := reflect.ValueOf(generated).Elem()
	for _, field := range reflect.VisibleFields(into.Type()) {
		name := field.Tag.Get("ebpf")
		if name == "" {
			continue
		}
		switch to := into.FieldByIndex(field.Index).Addr().Interface().(type) {
		case **ebpf.Program:
			*to = s.collection.Programs[name]
		case **ebpf.Map:
			*to = s.collection.Maps[name]
		case **ebpf.Variable:
			*to = s.collection.Variables[name]
		}
	}
}

// Lacks reports whether an optional tracepoint was done without.
func (s *Set) Lacks(tracepoint string) bool { return slices.Contains(s.lacking, tracepoint) }

// Lacking lists the optional tracepoints that were done without.
func (s *Set) Lacking() []string { return s.lacking }

// Attach attaches every tp_btf program.
func (s *Set) Attach() error {
	for _, name := range slices.Sorted(maps.Keys(s.collection.Programs)) {
		if s.spec.Programs[name].AttachType != ebpf.AttachTraceRawTp {
			continue
		}
		hook, err := link.AttachTracing(link.TracingOptions{Program: s.collection.Programs[name]})
		if err != nil {
			return explain(fmt.Errorf("attaching to %s: %w", s.spec.Programs[name].AttachTo, err))
		}
		s.hooks = append(s.hooks, hook)
	}
	return nil
}

// A Skip is how often the kernel did not run a hook, because it was already running on that CPU.
type Skip struct {
	Tracepoint string
	Optional   bool
	Times      uint64
}

// Skips lists the hooks that the kernel has skipped. It cannot say for whose task.
func (s *Set) Skips() (skips []Skip) {
	for _, name := range slices.Sorted(maps.Keys(s.collection.Programs)) {
		if stats, err := s.collection.Programs[name].Stats(); err == nil && stats.RecursionMisses > 0 {
			tracepoint := s.spec.Programs[name].AttachTo
			skips = append(skips, Skip{tracepoint, slices.Contains(s.optional, tracepoint), stats.RecursionMisses})
		}
	}
	return skips
}

// Detach closes all hooks at once, because each may wait for a grace period. The maps can still be read.
func (s *Set) Detach() {
	var closing sync.WaitGroup
	for _, hook := range s.hooks {
		closing.Go(func() { hook.Close() })
	}
	closing.Wait()
	s.hooks = nil
}

// Close releases everything, the fields of the generated structs included.
func (s *Set) Close() {
	s.Detach()
	s.collection.Close()
}

// Iterate runs a task iterator in the calling thread, and returns what it wrote.
func Iterate(program *ebpf.Program) ([]byte, error) {
	iterator, err := link.AttachIter(link.IterOptions{Program: program})
	if err != nil {
		return nil, explain(fmt.Errorf("attaching a task iterator: %w", err))
	}
	defer iterator.Close()
	output, err := iterator.Open()
	if err != nil {
		return nil, fmt.Errorf("running a task iterator: %w", err)
	}
	defer output.Close()
	return io.ReadAll(output)
}

// Value reads a global variable. A type of another size than the variable's is a bug, and panics.
func Value[T any](variable *ebpf.Variable) (value T) {
	if err := variable.Get(&value); err != nil {
		panic(err)
	}
	return value
}
