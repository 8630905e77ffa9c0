package follow

import (
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/stacks/cpython"
)

// tellOfRuntimes gives the hooks what they need to know of a process's managed runtimes.
func (f *Follower) tellOfRuntimes(id uint32, p *process) {
	var facts probeProcessFacts
	found := 0
	for runtime := range p.space.Runtimes() {
		found++
		if python, ok := runtime.(*cpython.Runtime); !ok {
			facts.Managed = 1
		} else if python.Facts() != nil {
			// The two structures have the same members.
			facts.Python = *(*probePythonFacts)(unsafe.Pointer(python.Facts()))
		}
	}
	if found == p.runtimesTold {
		return
	}
	if f.factsSerial++; facts.Managed != 0 {
		f.lastManaged = time.Now()
	}
	p.runtimesTold, facts.Serial = found, f.factsSerial
	_ = f.shared.Processes.Put(id, &facts) // in a full table it is missing, and the stacks then say so
}

// forgetFacts takes back those that came after the hooks had seen the process exec or end.
func (f *Follower) forgetFacts(id uint32, p *process) {
	if p.runtimesTold > 0 {
		_ = f.shared.Processes.Delete(id) // as a rule they are gone already
	}
}

var _ [unsafe.Sizeof(cpython.Facts{})]byte = [unsafe.Sizeof(probePythonFacts{})]byte{}

func (p *process) learnPythonCode(data []byte) {
	record := As[probePythonCodeRecord](data)
	for runtime := range p.space.Runtimes() {
		if python, ok := runtime.(*cpython.Runtime); ok {
			python.Learn(cpython.CopiedCode{
				ID: record.Id, FirstLine: record.FirstLine, Lines: upTo(data[unsafe.Sizeof(*record):], record.Head.Detail),
				Name: upTo(record.Name[:], uint32(record.NameSize)), File: upTo(record.File[:], uint32(record.FileSize)),
			})
		}
	}
}

func (t *Thread) keepPythonFrames(data []byte) {
	head := As[probeRecordHead](data)
	size := uint64(head.Detail) * uint64(unsafe.Sizeof(probePythonFrame{}))
	t.pythonFrames = append(t.pythonFrames[:0], upTo(data[unsafe.Sizeof(*head):], size)...)
}
