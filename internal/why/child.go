package why

import (
	"golang.org/x/sys/unix"
)

// onChild describes a wait for the child that p knows as id, or for any if id is not positive.
func (q *investigation) onChild(p *process, id int) Wait {
	var holders []Holder
	for _, pid := range q.children(p) {
		if id > 0 {
			if status, _ := q.fs.Process(pid).Status(); status.IDAtDepth(p.depth) != id {
				continue
			}
		}
		holders = append(holders, q.holder(pid))
	}
	return childWait(holders)
}

func childWait(children []Holder) Wait {
	wait := Wait{Kind: kindChild, Text: "waits for a child", link: ",", Holders: children, state: Blocked, urgency: patient}
	if len(children) > 0 {
		wait.enders = onlyHolders
	}
	return wait
}

func (q *investigation) onWaitID(p *process, idType uint64, id int) Wait {
	switch idType {
	case unix.P_PID:
		return q.onChild(p, id)
	case unix.P_PIDFD:
		if info, _ := p.dir.FDInfo(id); info.PID > 0 {
			return childWait([]Holder{q.holder(info.PID)})
		}
	}
	return q.onChild(p, -1)
}

func (q *investigation) children(p *process) []int {
	if p.children != nil {
		return p.children
	}
	p.children = []int{}
	if _, err := q.fs.Process(p.pid).Thread(p.live).Children(); err == nil {
		for _, t := range p.threads {
			some, _ := t.dir(q.fs).Children()
			p.children = append(p.children, some...)
		}
		return p.children
	}
	for _, pid := range q.everyPID() {
		if stat, _ := q.fs.Process(pid).Stat(); stat.Parent == p.pid {
			p.children = append(p.children, pid)
		}
	}
	return p.children
}
