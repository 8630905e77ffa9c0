package uring

// The parts of linux/io_uring.h that this package uses.

type opcode uint8

const (
	opNop    opcode = 0
	opFsync  opcode = 3
	opCancel opcode = 14
	opRead   opcode = 22
	opWrite  opcode = 23
	opSend   opcode = 26
	opRecv   opcode = 27
)

const (
	setupSQPoll = 1 << 1

	featSingleMmap = 1 << 0
	featExtArg     = 1 << 8

	enterGetEvents = 1 << 0
	enterSQWakeup  = 1 << 1
	enterExtArg    = 1 << 3

	sqNeedWakeup = 1 << 0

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
	_        [3]uint8
	fd       int32
	offset   uint64
	addr     uint64
	length   uint32
	opFlags  uint32
	userData uint64
	_        [3]uint64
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
