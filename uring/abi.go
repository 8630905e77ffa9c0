package uring

// The parts of linux/io_uring.h that this package uses.

type opcode uint8

const (
	opNop        opcode = 0
	opReadv      opcode = 1
	opWritev     opcode = 2
	opFsync      opcode = 3
	opReadFixed  opcode = 4
	opWriteFixed opcode = 5
	opSleep      opcode = 11 // the Ring keeps time itself, so no engine sees this one
	opAccept     opcode = 13
	opCancel     opcode = 14
	opConnect    opcode = 16
	opOpen       opcode = 18
	opClose      opcode = 19
	opRead       opcode = 22
	opWrite      opcode = 23
	opSend       opcode = 26
	opRecv       opcode = 27
)

const (
	setupSQPoll = 1 << 1

	featSingleMmap = 1 << 0
	featExtArg     = 1 << 8

	enterGetEvents = 1 << 0
	enterSQWakeup  = 1 << 1
	enterExtArg    = 1 << 3

	sqNeedWakeup = 1 << 0

	sqeFixedFile = 1 << 0
	sqeLink      = 1 << 2

	registerBuffers     = 0
	unregisterBuffers   = 1
	registerFiles       = 2
	unregisterFiles     = 3
	registerFilesUpdate = 6

	offsetRings = 0
	offsetSQEs  = 0x10000000
)

type setupParams struct {
	sqEntries, cqEntries uint32
	flags                uint32
	_                    uint32
	idleMillis           uint32
	features             uint32
	_                    [4]uint32
	sq                   struct {
		head, tail, _, _, flags, _, array uint32
		_                                 [3]uint32
	}
	cq struct {
		head, tail, _, _, _, cqes uint32
		_                         [4]uint32
	}
}

// sqe is an entry of the submission queue.
type sqe struct {
	code     opcode
	flags    uint8
	_        uint16
	fd       int32
	offset   uint64
	addr     uint64
	length   uint32
	opFlags  uint32
	userData uint64
	bufIndex uint16
	_        [11]uint16
}

// cqe is an entry of the completion queue.
type cqe struct {
	userData uint64
	result   int32
	_        uint32
}

type getEventsArg struct {
	_        [2]uint64
	timespec uint64
}

type filesUpdate struct {
	index, _ uint32
	fds      uint64
}
