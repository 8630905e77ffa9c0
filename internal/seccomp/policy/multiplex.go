package policy

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// i386 also reaches the socket and System V calls through two others, whose first argument selects one.
var (
	socketcalls = strings.Fields(`socket bind connect listen accept getsockname getpeername socketpair send recv
		sendto recvfrom shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg`)
	ipcCalls = map[string]uint64{
		"semop": 1, "semget": 2, "semctl": 3, "semtimedop": 4, "msgsnd": 11, "msgrcv": 12, "msgget": 13, "msgctl": 14,
		"shmat": 21, "shmdt": 22, "shmget": 23, "shmctl": 24,
	}
)

// Multiplexed returns the call to socketcall or ipc by which i386 makes the named one.
func Multiplexed(name string) (filter.Call, bool) {
	via, selector := "ipc", ipcCalls[name]
	if i := slices.Index(socketcalls, name); i >= 0 {
		via, selector = "socketcall", uint64(i+1)
	}
	call, _ := filter.Named(abi.I386, via)
	call.Args[0] = selector
	return call, selector != 0
}

// selectedBy returns r as libseccomp puts it on a multiplexer. The selector takes the place of any
// test of the first argument, and the other tests stay although they now see other values.
func (r Rule) selectedBy(selector uint64) Rule {
	others := slices.DeleteFunc(slices.Clone(r.Conditions), func(c Condition) bool { return c.Index == 0 })
	r.Conditions = append([]Condition{{Index: 0, Op: Equal, Value: selector}}, others...)
	return r
}
