package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// halt describes a thread that does not run whatever its call was waiting for.
func (q *investigation) halt(t *Thread) (Wait, bool) {
	p := t.process
	wait := Wait{Kind: kindHalt, urgency: pressing}
	switch state := t.first.stat.State; {
	case t.exited() && p.live != t.TID:
		return Wait{Kind: kindHalt, Text: "has exited, while other threads go on", state: Idle}, true
	case t.exited():
		wait.state, wait.Text, wait.link = Zombie, "has exited and is a zombie", ", not yet reaped by"
		if p.stat.Parent != 0 {
			wait.Holders = []Holder{q.holder(p.stat.Parent)}
		}
		q.note("A zombie cannot be killed. Pid %d goes when its parent waits for it, or exits.", p.pid)
		return wait, true
	case state == 'T':
		wait.state, wait.Text = Stopped, "is stopped by a signal"
		q.note("To let pid %d go on: kill -CONT %[1]d", p.pid)
	case state == 't':
		wait.state, wait.Text, wait.link = Traced, "is held by a debugger or tracer", ","
		if status, _ := t.dir(q.fs).Status(); status.Tracer != 0 {
			tracer, _ := q.fs.Process(status.Tracer).Status()
			wait.Holders = []Holder{q.holder(tracer.Process)}
		}
	case p.freezer != "" && state != 'R':
		wait.state, wait.Object, wait.Text = Frozen, p.freezer, "is frozen by the cgroup "+p.freezer
	default:
		return wait, false
	}
	q.readPendingSignals(t)
	if slices.Contains(t.PendingSignals, "SIGKILL") && wait.state == Frozen {
		wait.Text += ", so SIGKILL stays pending until it is thawed"
	}
	return wait, true
}

// readCgroups takes the first look at the cgroups of p and their ancestors.
func (q *investigation) readCgroups(p *process) {
	for _, group := range q.fs.Cgroups(p.dir) {
		p.cgroups = append(p.cgroups, group.Lineage()...)
	}
	for _, group := range p.cgroups {
		p.throttlings = append(p.throttlings, group.Throttlings())
		if file, thaw := group.Freezer(); file != "" {
			p.freezer = group.Dir
			q.note("To thaw pid %d: echo %s > %s", p.pid, thaw, termtext.Shell(file))
		}
	}
}

// throttle describes the quota that has held p back since the first look, or returns "".
func (p *process) throttle() string {
	for i, group := range p.cgroups {
		if quota := group.Quota(); quota > 0 && group.Throttlings() > p.throttlings[i] {
			return fmt.Sprintf("is throttled by the quota of %.3g CPUs on the cgroup %s", quota, group.Dir)
		}
	}
	return ""
}

func (q *investigation) readPendingSignals(t *Thread) {
	status, _ := t.dir(q.fs).Status()
	t.PendingSignals = nil
	for bit := range 64 {
		if status.Pending>>bit&1 != 0 {
			t.PendingSignals = append(t.PendingSignals, abi.SignalName(bit+1))
		}
	}
}

// uninterruptible describes a thread in state D.
func (q *investigation) uninterruptible(t *Thread) Wait {
	wait := Wait{Kind: kindKernel}
	var doing string
	switch {
	case t.first.callErr != nil:
	case t.Syscall == "vfork" || strings.HasPrefix(t.Syscall, "clone"):
		wait = q.onChild(t.process, -1)
		wait.enders, doing = anyone, "waits for a child of vfork to exec or exit"
	default:
		wait = q.inCall(t)
		doing = wait.Text
	}
	dir := t.dir(q.fs)
	t.WaitPoint = dir.WaitPoint()
	var err error
	if t.KernelStack, err = dir.KernelStack(); err != nil {
		q.note("The kernel stack of a thread in state D is hidden; sudo would show it.")
	}
	q.readPendingSignals(t)

	wait.state, wait.urgency = Uninterruptible, pressing
	wait.Text = "is in uninterruptible sleep (state D)" + prefixed(" at ", t.WaitPoint)
	if len(t.PendingSignals) > 0 {
		wait.Text += " with " + strings.Join(t.PendingSignals, ", ") + " pending"
	}
	wait.Text += prefixed(", where it ", doing)
	if slices.Contains(t.PendingSignals, "SIGKILL") {
		q.note("kill -9 has reached pid %d, but a thread acts on it only when the kernel ends this wait. "+
			"Look to the device or server behind it, and to dmesg.", t.PID)
	}
	return wait
}
