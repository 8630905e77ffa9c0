package why

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// host holds what is known of the other processes. Each part is read when first needed.
type host struct {
	descriptors map[int]map[int]string // link text by pid and descriptor
	names       map[int]string
	// opened indexes every process's descriptors by the last element of their link text, since
	// the rest of a path differs between mount namespaces.
	opened map[string][]opening
	pids   []int
	// ownTables has the process of each thread that is known to have descriptors of its own.
	ownTables map[int]int
	// denied is set if some process's descriptors were not ours to read.
	denied bool
	// cutShort is set if time ran out before all were read.
	cutShort bool

	locks    []proc.Lock
	networks map[networkKey]*network
	// namespaceOf maps a pid to its network namespace, and residents holds one pid from each.
	namespaceOf map[int]string
	residents   []int
}

// opening is one process's descriptor for something.
type opening struct{ pid, fd int }

func (q *investigation) descriptors(pid int) map[int]string {
	links, ok := q.host.descriptors[pid]
	if !ok {
		var err error
		links, err = q.dirOf(pid).Descriptors()
		q.host.denied = q.host.denied || errors.Is(err, fs.ErrPermission)
		q.host.descriptors[pid] = links
	}
	return links
}

func (q *investigation) dirOf(pid int) proc.Dir {
	if p := q.processes[pid]; p != nil {
		return p.dir
	}
	return q.fs.Process(pid)
}

// everyPID starts with the target's neighbours, which are its likeliest partners.
func (q *investigation) everyPID() []int {
	if q.host.pids == nil {
		q.host.pids, _ = q.fs.PIDs()
		distance := func(pid int) int { return max(pid-q.loaded[0].pid, q.loaded[0].pid-pid) }
		slices.SortStableFunc(q.host.pids, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	}
	return q.host.pids
}

// openings finds the descriptors on this host whose link text ends as link does.
func (q *investigation) openings(link string) []opening {
	if q.host.opened == nil {
		q.host.opened = map[string][]opening{}
		for i, pid := range append(slices.Sorted(maps.Keys(q.host.ownTables)), q.everyPID()...) {
			if i >= len(q.host.ownTables)+fewestProcesses && q.outOfTime("not every process was searched for the other ends of pipes, sockets and locks") {
				q.host.cutShort = true
				break
			}
			links := q.descriptors(pid)
			for _, fd := range slices.Sorted(maps.Keys(links)) {
				if !strings.HasPrefix(links[fd], "anon_inode:") {
					key := path.Base(links[fd])
					q.host.opened[key] = append(q.host.opened[key], opening{pid, fd})
				}
			}
		}
	}
	return q.host.opened[path.Base(link)]
}

// holders returns each process once that has an opening of link for which matches, if given, is true.
func (q *investigation) holders(link string, matches func(opening) bool) []Holder {
	var holders []Holder
	listed := map[int]bool{}
	for _, o := range q.openings(link) {
		if pid := cmp.Or(q.host.ownTables[o.pid], o.pid); !listed[pid] && (matches == nil || matches(o)) {
			listed[pid], holders = true, append(holders, q.holder(pid))
		}
	}
	if len(holders) == 0 && q.host.denied {
		q.note("Other users' processes cannot be searched for the other ends of pipes, sockets and locks; sudo would include them.")
	}
	return holders
}

// holder has an empty name if the process is gone.
func (q *investigation) holder(pid int) Holder {
	name, ok := q.host.names[pid]
	if !ok {
		stat, _ := q.fs.Process(pid).Stat()
		name = stat.Name
		q.host.names[pid] = name
	}
	return Holder{PID: pid, Name: name}
}

func (t *Thread) asHolder() []Holder {
	return []Holder{{PID: t.PID, TID: t.TID, Name: t.first.stat.Name}}
}

func (q *investigation) fileLocks() []proc.Lock {
	if q.host.locks == nil {
		locks, _ := q.fs.Locks()
		q.host.locks = append([]proc.Lock{}, locks...)
	}
	return q.host.locks
}

func newHost() host {
	return host{
		descriptors: map[int]map[int]string{}, names: map[int]string{}, ownTables: map[int]int{},
		networks: map[networkKey]*network{}, namespaceOf: map[int]string{},
	}
}
