// Package stacks turns a thread's registers and stack bytes into named frames.
//
// The work has two halves. Unwinding (Space.Unwind) runs for every sample: it keeps one rule for
// each instruction that it has met, and gives each distinct stack a small ID. Naming
// (Resolver.Frames) runs once for each ID that is shown, and only then reads symbols and DWARF.
// Files are taken when a process maps them, so names outlive both the process and the file.
//
// A Resolver and its Spaces belong to one goroutine at a time.
package stacks

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/debuginfod"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
	"golang.org/x/sys/unix"
)

// Options are the user's choices about names.
type Options struct {
	// DebugDirs are searched for separate debug files before /usr/lib/debug.
	DebugDirs []string
	// Own, if not empty, holds globs for the functions, files or modules that are the user's own.
	Own profile.OwnGlobs
}

// Limits that keep memory bounded whatever the target does.
const (
	maxDepth         = 4096     // frames in a stack
	maxStackBytes    = 48 << 20 // all distinct stacks together, at 4 bytes a frame
	shortDepth       = 8        // frames kept of each new stack after that
	maxJITLocations  = 1 << 18  // distinct addresses in generated code
	maxManagedFrames = 1 << 18  // distinct lines of managed code
	maxImages        = 20000    // a process may have about 65,000 mappings
	maxRoots         = 256      // root directories remembered
	maxWarnings      = 20
)

// indexBytes is what a location's index takes in a stored stack.
const indexBytes = 4

// An ID stands for one distinct stack of one Resolver, whatever the process and wherever its
// files were loaded. The zero ID is the empty stack.
type ID uint32

// A Resolver holds what all processes share: files, rules and stacks.
type Resolver struct {
	options      Options
	images       map[fileKey]*image
	aliases      map[kernelKey]*image
	store        store
	roots        map[rootID]*root
	host         *root
	vdsos        map[bool]*image // by whether it is the 32-bit one
	jits         []*jit
	jitLocations int
	servers      *debuginfod.Client
	// unnamed are the processes with addresses in generated code that have not been looked up yet.
	unnamed map[*jit]bool
	// reading are the images whose borrowed files are mapped, until the outermost guard returns.
	reading []*image
	guards  int

	mounts                []*procfs.MountInfo
	mountsRead, nextSweep time.Time
	nextMapsPass          time.Time

	locations     []*location
	managedFrames map[managed.Frame]*location
	hints         map[string]*location
	unknown       *location
	ids           map[string]ID
	stacks        []string // by ID: the indexes of the locations, 4 bytes each
	stackBytes    int

	walker   walker
	warnings []string
}

// New returns a Resolver that knows no process yet.
func New(options Options) *Resolver {
	r := &Resolver{
		options:       options,
		images:        map[fileKey]*image{},
		servers:       debuginfod.FromEnvironment(),
		aliases:       map[kernelKey]*image{},
		store:         store{contents: map[*content]bool{}, rootMount: mountID(unix.AT_FDCWD, "/")},
		roots:         map[rootID]*root{},
		unnamed:       map[*jit]bool{},
		vdsos:         map[bool]*image{},
		managedFrames: map[managed.Frame]*location{},
		hints:         map[string]*location{},
		ids:           map[string]ID{"": 0},
		stacks:        []string{""},
	}
	r.host = &root{path: "/"}
	r.host.id, _ = rootIDOf("/proc/self")
	r.unknown = r.addLocation(&location{})
	return r
}

// Close releases every file. Frames that were returned stay valid, but r and its Spaces do not.
func (r *Resolver) Close() {
	for c := range r.store.contents {
		r.store.drop(c)
	}
	*r = Resolver{warnings: r.warnings}
}

// Crowded reports that some limit is half used up, perhaps by processes that are long gone.
func (r *Resolver) Crowded() bool {
	return r.stackBytes > maxStackBytes/2 || len(r.images) > maxImages/2 || r.jitLocations > maxJITLocations/2 ||
		len(r.managedFrames) > maxManagedFrames/2 || len(r.locations) > maxJITLocations
}

// Renew forgets everything. All IDs and Spaces become invalid.
func (r *Resolver) Renew() {
	options := r.options
	r.Close()
	*r = *New(options)
}

// Tend lets go of files that were deleted, and reads the perf maps that may not outlast their
// processes. Call it often: it does either only now and then.
func (r *Resolver) Tend() {
	// Each chore rests for so many times as long as it took.
	const restFactor, sweepRest, mapsRest = 20, time.Second, 20 * time.Millisecond
	if began := time.Now(); began.After(r.nextSweep) {
		r.store.letGoOfDeleted()
		r.nextSweep = began.Add(sweepRest + restFactor*time.Since(began))
	}
	if began := time.Now(); len(r.unnamed) > 0 && began.After(r.nextMapsPass) {
		r.readPerfMaps()
		r.nextMapsPass = began.Add(mapsRest + restFactor*time.Since(began))
	}
	r.store.trim()
}

// Warnings says which names are missing, and why. Call it after Frames.
func (r *Resolver) Warnings() []string { return slices.Clone(r.warnings) }

func (r *Resolver) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	switch {
	case len(r.warnings) > maxWarnings || slices.Contains(r.warnings, text):
	case len(r.warnings) == maxWarnings:
		r.warnings = append(r.warnings, "further warnings about names are left out")
	default:
		r.warnings = append(r.warnings, text)
	}
}

func (r *Resolver) addLocation(s *location) *location {
	s.index = uint32(len(r.locations))
	r.locations = append(r.locations, s)
	return s
}

// intern returns the ID of a stack, and whether frames had to be dropped to store it.
func (r *Resolver) intern(stack []byte) (id ID, cut bool) {
	if id, ok := r.ids[string(stack)]; ok {
		return id, false
	}
	if r.stackBytes > maxStackBytes && len(stack) > indexBytes*shortDepth {
		r.warn("there were too many distinct stacks: later ones keep only their innermost %d frames", shortDepth)
		id, _ = r.intern(stack[:indexBytes*shortDepth])
		return id, true
	}
	const bookkeeping = 64
	id, key := ID(len(r.stacks)), string(stack)
	r.ids[key], r.stacks = id, append(r.stacks, key)
	r.stackBytes += len(key) + bookkeeping
	return id, false
}

// with returns a stack that has one more location, at an index.
func (r *Resolver) with(id ID, index int, s *location) ID {
	id, _ = r.intern(slices.Insert([]byte(r.stacks[id]), indexBytes*index, binary.LittleEndian.AppendUint32(nil, s.index)...))
	return id
}

// locationsOf returns a stack without the mark of its hint.
func (r *Resolver) locationsOf(id ID) []*location {
	return slices.DeleteFunc(r.decode(id), func(s *location) bool { return s.hint != "" })
}

func (r *Resolver) decode(id ID) []*location {
	stack := []byte(r.stacks[id])
	locations := make([]*location, len(stack)/indexBytes)
	for i := range locations {
		locations[i] = r.locations[binary.LittleEndian.Uint32(stack[indexBytes*i:])]
	}
	return locations
}
