package why

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// process is one that the investigation has looked at.
type process struct {
	pid  int
	name string
	stat proc.Stat
	// live is a thread that still has the memory and descriptors, which the first loses if it exits.
	live    int
	dir     proc.Dir // of that thread
	threads []*Thread
	byTID   map[int]*Thread
	// table is the task whose descriptors are the process's, or in a thread's view of it, the thread's.
	table int
	title string
	// goroutines stand beside the threads, and have the process's id for theirs.
	goroutines []*Thread
	// These say whether its runtime could be seen into.
	goroutinesWhole, locksRead bool
	// finished are the threads that ended between the looks, and turnover counts those and the new ones.
	finished []*Thread
	turnover int
	// seen is when the first look at it began.
	seen time.Time
	// depth is how many PID namespaces lie between ours and the process's.
	depth int
	image image
	// sealed is set when reading the process's memory would hang us too.
	sealed bool
	// denied is set when its calls are not ours to read.
	denied bool

	cgroups     []proc.Cgroup
	throttlings []uint64 // of each cgroup, at the first look
	freezer     string   // the cgroup that has frozen it

	// These are filled on demand.
	byInnerID map[int]*Thread
	epollSets map[int]Wait
	children  []int
}

// look is one reading of a thread.
type look struct {
	at       time.Time
	progress proc.Progress
	stat     proc.Stat
	call     proc.Call
	stackTop []byte
	// callErr says why there is no call.
	callErr error
}

var errSealed = errors.New("the process's memory is locked")

// load takes the first look at a process.
func (q *investigation) load(pid int) (*process, error) {
	q.processes[pid] = nil
	dir := q.fs.Process(pid)
	stat, err := dir.Stat()
	if err != nil {
		return nil, err
	}
	tids, err := dir.TIDs()
	if err != nil {
		return nil, err
	}
	p := &process{pid: pid, name: stat.Name, stat: stat, live: pid, table: pid, seen: time.Now(), byTID: map[int]*Thread{}, epollSets: map[int]Wait{}}
	for _, tid := range tids {
		p.threads = append(p.threads, &Thread{PID: pid, TID: tid, process: p})
	}
	p.keep(func(t *Thread) bool { return t.first.read(t.dir(q.fs)) })
	if len(p.threads) == 0 {
		return nil, unix.ESRCH
	}
	if at := slices.IndexFunc(p.threads, func(t *Thread) bool { return !t.exited() }); at >= 0 {
		p.live = p.threads[at].TID
	}
	p.dir = q.fs.Process(p.live)
	status, _ := p.dir.Status()
	p.depth = max(len(status.IDs)-1, 0)
	q.processes[pid], q.loaded = p, append(q.loaded, p)

	q.readCgroups(p)
	if p.sealed = p.wouldHangUs(); p.sealed {
		q.note("The memory of pid %d is locked by a thread in state D, so its calls and stacks cannot be read.", pid)
	} else if !stat.Kernel {
		p.image, p.title = openImage(p.dir), p.readTitle()
	}
	proc.InParallel(p.threads, func(_ int, t *Thread) { t.readCall(q.fs) })
	goroutines := q.readStacks(p, p.threads, p.image.isGo)
	q.describeAll(p.threads)
	q.addGoroutines(p, goroutines)
	return p, nil
}

// describeAll works out what each thread waits for.
func (q *investigation) describeAll(threads []*Thread) {
	for _, t := range threads {
		t.Name = cmp.Or(t.runtimeWait.Name, t.first.stat.Name)
		q.findOwnTable(t)
	}
	for _, t := range threads {
		t.Wait = q.describe(t)
		t.State = t.Wait.state
	}
}

// read takes progress first: if that is the same later, all that was read in between is consistent.
func (l *look) read(dir proc.Dir) bool {
	var err error
	l.at = time.Now()
	if l.progress, err = dir.Progress(); err == nil {
		l.stat, err = dir.Stat()
	}
	return err == nil
}

func (t *Thread) dir(fs proc.FS) proc.Dir { return fs.Process(t.PID).Thread(t.TID) }

func (t *Thread) exited() bool { return t.first.stat.State == 'Z' || t.first.stat.State == 'X' }

func (t *Thread) readCall(fs proc.FS) {
	if t.process.sealed || t.first.stat.Kernel || t.exited() {
		t.first.callErr = errSealed
		return
	}
	if t.first.call, t.first.callErr = t.dir(fs).Call(); t.first.callErr == nil {
		t.first.stackTop = t.process.image.upTo(t.first.call.SP, stackCopySize)
	}
}

// wouldHangUs finds out whether a thread in state D holds the locks that guard the process's
// memory, which is what makes ps hang on such a process.
func (p *process) wouldHangUs() bool {
	const patience = 250 * time.Millisecond
	if !slices.ContainsFunc(p.threads, func(t *Thread) bool { return t.first.stat.State == 'D' }) {
		return false
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		// Only whether these return matters.
		_, _ = p.dir.Call()
		_, _ = os.ReadFile(p.dir.Path("cmdline"))
	}()
	select {
	case <-answered:
		return false
	case <-time.After(patience):
		return true
	}
}

// lookAgain takes the second look, and forgets the threads that have gone.
func (p *process) lookAgain(fs proc.FS) {
	before := slices.Clone(p.threads)
	if p.keep(func(t *Thread) bool { return t.lookAgain(fs) }); len(p.threads) == 0 {
		p.goroutines = nil
	}
	p.finished = slices.DeleteFunc(before, func(t *Thread) bool { return p.byTID[t.TID] != nil })
	tids, _ := p.dir.TIDs() // none once it has gone
	p.turnover = len(p.finished) + max(len(tids)-len(p.threads), 0)
	p.lookAgainAtGoroutines()
}

func (t *Thread) lookAgain(fs proc.FS) bool {
	if t.first.stat.State != 'R' && t.dir(fs).StillAt(t.first.progress) {
		t.second = t.first
		t.second.at = time.Now()
		return true
	}
	return t.second.read(t.dir(fs)) && t.second.stat.Started == t.first.stat.Started
}

// moved reports whether the thread ran between the looks.
func (t *Thread) moved() bool { return !t.second.at.IsZero() && t.second.progress != t.first.progress }

// keep drops the threads for which read fails.
func (p *process) keep(read func(*Thread) bool) {
	proc.InParallel(p.threads, func(i int, t *Thread) {
		if !read(t) {
			p.threads[i] = nil
		}
	})
	p.threads = slices.DeleteFunc(p.threads, func(t *Thread) bool { return t == nil })
	clear(p.byTID)
	for _, t := range p.threads {
		p.byTID[t.TID] = t
	}
}

// threadKnownAs finds a thread by the id that its own PID namespace gives it, which is the one
// that the process stores in its locks.
func (q *investigation) threadKnownAs(p *process, id int) *Thread {
	if p.byInnerID == nil {
		p.byInnerID = p.byTID
		if p.depth > 0 {
			p.byInnerID = map[int]*Thread{}
			for _, t := range p.threads {
				status, _ := t.dir(q.fs).Status()
				p.byInnerID[status.IDAtDepth(p.depth)] = t
			}
			delete(p.byInnerID, 0) // those that have just exited
		}
	}
	return p.byInnerID[id]
}

// unreadable explains why a process cannot be looked at.
func unreadable(procfs proc.FS, pid int, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission), procfs == proc.Live && errors.Is(unix.Kill(pid, 0), unix.EPERM):
		// Signal 0 sends nothing. It tells a process that hidepid conceals from one that is not there.
		return fmt.Errorf("%s hides pid %d from this user; run ringtoll as its owner or with sudo", procfs, pid)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ESRCH):
		if pids, _ := procfs.PIDs(); len(pids) == 0 {
			return fmt.Errorf("%s is not mounted or cannot be read", procfs)
		}
		return fmt.Errorf("no process has pid %d; it may have exited", pid)
	}
	return fmt.Errorf("read pid %d: %w", pid, err)
}
