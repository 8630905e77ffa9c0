package uring

import (
	"time"

	"golang.org/x/sys/unix"
)

type state uint8

const (
	stateFree state = iota
	stateHeld       // the engine does not have it yet
	stateStarted
	stateFinished
)

// none stands where there is no operation's id.
const none = -1

// Results are bytes or a descriptor, or a negative errno such as these.
const (
	cancelled   = -int32(unix.ECANCELED)
	interrupted = -int32(unix.EINTR)
	badAddress  = -int32(unix.EFAULT)
	timedOut    = -int32(unix.ETIMEDOUT)
)

// An op is one pending operation.
type op struct {
	request
	// These keep their memory from one operation to the next.
	vectors []unix.Iovec
	text    []byte // a path or an address
}

type request struct {
	buf    []byte
	offset int64 // for a sleep, its length
	tag    uint64
	serial uint64
	expiry time.Duration // since Ring.epoch; 0 for never
	fd     int32
	size   int32 // the bytes asked for
	sent   int32 // by earlier attempts at a chained send
	result int32
	flags  uint32 // of an open
	perm   uint32

	// What a held operation waits for.
	writes     int32 // for a sync, the earlier writes that have not ended
	prev, next int32 // its neighbours in a chain, until one of the two ends

	code     opcode
	state    state
	restarts uint8
	chained  bool
	stopped  bool // by Cancel, by its time limit, or by a failure earlier in its chain
	expired  bool
}

func (o *op) isWrite() bool { return o.code == opWrite || o.code == opWritev }

func (o *op) isRead() bool { return o.code == opRead || o.code == opReadv }

// mayWaitForPeer reports whether nothing bounds the operation's wait.
func (o *op) mayWaitForPeer() bool {
	return o.code == opRecv || o.code == opSend || o.code == opAccept || o.code == opConnect
}

// breaksChain reports whether the result keeps the next operation from running.
func (o *op) breaksChain() bool {
	return o.result < 0 || (o.isRead() || o.isWrite() || o.code == opSend) && o.result < o.size
}

// wasGivenUp reports whether the result may mean that the thread which submitted the
// operation has exited, as in Go any other goroutine can make it. No data has moved then.
func (o *op) wasGivenUp(result int32) bool {
	// Older kernels say EFAULT. An interrupted close has closed its descriptor.
	return result == cancelled || result == badAddress || result == interrupted && o.code != opClose
}
