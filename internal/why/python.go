package why

import (
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// Offsets in CPython's lock objects and in a type, which are the same from 3.10 to 3.15.
const pythonType, pythonLock, pythonOwner, pythonTypeName = 8, 16, 24, 24

// signalling are the functions of threading.py that use a lock to wait for news.
var signalling = []string{"wait", "join", "_wait_for_tstate_lock", "_shutdown"}

// onPythonLock describes a wait for a threading.Lock or RLock.
func (q *investigation) onPythonLock(t *Thread, call futexCall) (Wait, bool) {
	at := slices.IndexFunc(t.Stack, profile.Frame.IsScript)
	if t.language != "python" || at < 0 || t.process.image.narrow {
		return Wait{}, false
	}
	caller := t.Stack[at]
	if path.Base(caller.File) == "threading.py" && slices.Contains(signalling, caller.Function[strings.LastIndexByte(caller.Function, '.')+1:]) {
		wait := Wait{Kind: kindFutex, Text: "waits on a Python queue, event or thread" + t.line(), state: Idle, enders: onlySiblings}
		if at+1 < len(t.Stack) && strings.HasSuffix(t.Stack[at+1].File, "concurrent/futures/_base.py") {
			wait.Text, wait.state, wait.urgency = "waits for a future"+t.line(), Blocked, patient
		}
		return wait, true
	}
	m := &t.process.image
	object, class := m.pythonLockAt(call.address, t.first.stackTop)
	if object == 0 {
		return Wait{}, false
	}
	wait := Wait{
		Kind: kindLock, Object: m.variable(object), Text: "waits for a Python " + class + t.line(), link: ", held by",
		state: Blocked, urgency: pressing, unowned: object,
	}
	if class == "RLock" {
		if owner := q.threadOfBlock(t.process, m.word(object+pythonOwner)); owner != nil {
			wait.Holders, wait.enders, wait.unowned = owner.asHolder(), onlyHolders, 0
		}
	}
	return wait, true
}

// pythonLockAt finds the object that a futex belongs to. From 3.13 on, a thread may sleep on a
// semaphore of its own, which follows the lock's address. Otherwise the object points to the
// semaphore, and is on the stack as the method's self.
func (m *image) pythonLockAt(futex uint64, stack []byte) (object uint64, class string) {
	classOf := func(object uint64) string {
		const longest = 16
		name, _, _ := strings.Cut(string(m.upTo(m.word(m.word(object+pythonType)+pythonTypeName), longest)), "\x00")
		return map[string]string{"_thread.lock": "Lock", "_thread.RLock": "RLock"}[name]
	}
	if object = m.word(futex-8) - pythonLock; classOf(object) != "" {
		return object, classOf(object)
	}
	const alignment = 16
	for _, object := range decodeIntegers(stack, 8) {
		if object > highestPID && object%alignment == 0 && m.word(object+pythonLock) == futex {
			if class := classOf(object); class != "" {
				return object, class
			}
		}
	}
	return 0, ""
}
