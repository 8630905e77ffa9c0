package why

import (
	"os"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// findOwnTable gives a thread that has left its process's table of descriptors a view of the
// process with its own.
func (q *investigation) findOwnTable(t *Thread) {
	p := t.process
	if t.files = p; t.TID == p.live || t.first.callErr != nil || q.fs != proc.Live {
		return
	}
	shared, err := proc.ShareDescriptors(p.live, t.TID)
	if err != nil {
		// Most calls that wait on a descriptor take it first.
		fd := int(int32(t.first.call.Args[0]))
		own, _ := os.Readlink(t.dir(q.fs).Link(fd))
		common, _ := os.Readlink(p.dir.Link(fd))
		shared = own == common || own == ""
	}
	if shared {
		return
	}
	view := *p
	view.table, view.dir, view.epollSets = t.TID, q.fs.Process(t.TID), map[int]Wait{}
	if t.TID == p.pid {
		view.table = p.table // the first thread has a table only while it is the live one
	}
	t.files = &view
	if _, known := q.host.ownTables[t.TID]; !known {
		q.host.ownTables[t.TID], q.host.opened = p.pid, nil
	}
}
