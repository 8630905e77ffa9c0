package trace

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A param is a kind of argument.
type param struct {
	// show appends argument i. Appending nothing leaves the argument out.
	show  func(b []byte, c *event.Call, i int) []byte
	fetch event.Fetch
	// names marks a path or a socket's address, and buffer the contents that only -s shows.
	descriptor, names, buffer bool
	// wide marks a structure that 32-bit programs lay out differently.
	wide bool
}

func value(show func(b []byte, value uint64) []byte) *param {
	return &param{show: func(b []byte, c *event.Call, i int) []byte { return show(b, c.Args[i]) }}
}

// value32 is for C's int, whose register may hold anything above it.
func value32(show func(b []byte, value uint64) []byte) *param {
	return &param{show: func(b []byte, c *event.Call, i int) []byte { return show(b, uint64(uint32(c.Args[i]))) }}
}

// pointed shows the pointer itself unless it led to at least so many bytes.
func pointed(fetch event.Fetch, least int, show func(b, data []byte) []byte) *param {
	return &param{fetch: fetch, show: func(b []byte, c *event.Call, i int) []byte {
		if data := c.Memory[i]; data != nil && len(data) >= least {
			return show(b, data)
		}
		return appendPointer(b, c.Args[i])
	}}
}

func input(size int, show func(b, data []byte) []byte) *param {
	return pointed(event.Fetch{Extent: event.Fixed, Size: size}, size, show)
}

func output(size int, show func(b, data []byte) []byte) *param {
	return pointed(event.Fetch{Extent: event.Fixed, Size: size, Output: true}, size, show)
}

// timeLeft is a timeout that the kernel overwrites with what is left of it.
func timeLeft(show func(b, data []byte) []byte) *param {
	return wide(pointed(event.Fetch{Extent: event.Fixed, Size: event.MaxEarlyBytes, Early: true}, event.MaxEarlyBytes, show))
}

func wide(p *param) *param   { p.wide = true; return p }
func naming(p *param) *param { p.names = true; return p }

func appendUnsigned(b []byte, value uint64) []byte { return strconv.AppendUint(b, value, 10) }

const (
	socketAddressBytes = 112
	shownPollFDs       = 8
	argumentBytes      = 1024
)

var params = map[string]*param{
	"int":   value(func(b []byte, v uint64) []byte { return appendInt(b, int32(v)) }),
	"uint":  value32(appendUnsigned),
	"size":  value(appendUnsigned),
	"long":  {show: showLong},
	"hex":   value(appendHex),
	"hex32": value32(appendHex),
	"ptr":   value(appendPointer),
	"mode":  value32(appendOctal),

	"fd":    {show: showDescriptor, descriptor: true},
	"dirfd": {show: showDirectory, descriptor: true},

	"path":    {show: showString, names: true, fetch: event.Fetch{Extent: event.String, Size: event.MaxPathBytes}},
	"string":  {show: showString, fetch: event.Fetch{Extent: event.String, Size: 256}},
	"program": {show: showString, names: true, fetch: event.Fetch{Extent: event.Program, Size: event.MaxPathBytes}},
	"argv":    pointed(event.Fetch{Extent: event.Arguments, Size: argumentBytes, Output: true}, 0, appendArguments),
	// The environment holds secrets, and its address says nothing.
	"envp": value(func(b []byte, _ uint64) []byte { return b }),
	"outpath": pointed(event.Fetch{Extent: event.Returned, Size: event.MaxPathBytes, Output: true}, 0, func(b, data []byte) []byte {
		return appendQuoted(b, bytes.TrimSuffix(data, []byte{0}), false)
	}),

	"inbuf":  {show: showInput, buffer: true, fetch: event.Fetch{Extent: event.NextArgument}},
	"outbuf": {show: showMoved, buffer: true, fetch: event.Fetch{Extent: event.Returned, Output: true}},
	"iovec":  {show: showMoved, buffer: true, wide: true, fetch: event.Fetch{Extent: event.Vector, Output: true}},
	"msghdr": {show: showMoved, buffer: true, wide: true, fetch: event.Fetch{Extent: event.Message, Output: true}},

	"openflags":   value32(appendOpenFlags),
	"createmode":  {show: showCreateMode},
	"openhow":     input(24, appendOpenHow),
	"fdflags":     value32(descriptorFlags.bits),
	"atflags":     value32(atFlags.bits),
	"access":      value32(permissions.bits),
	"accessflags": value32(accessFlags.bits),
	"renameflags": value32(renameFlags.bits),
	"whence":      value32(whences.one),
	"fcntl":       value32(fcntlCommands.one),
	"ioctl":       value32(ioctlRequests.one),
	"flock":       value32(lockFlags.bits),
	"fadvice":     value32(fileAdvice.one),
	"fdpair":      output(8, appendPair),
	"stat":        wide(output(statBytes, appendStat)),
	"statx":       output(statxBytes, appendStatx),
	"pollfds":     {show: showPollFDs, fetch: event.Fetch{Extent: event.NextPollFDs, Size: 8 * shownPollFDs}},
	"epollop":     value32(epollOperations.one),
	"epollevent":  input(4, func(b, data []byte) []byte { return append(epollEvents.bits(append(b, '{'), word32(data, 0)), '}') }),

	"family":      value32(families.one),
	"socktype":    value32(func(b []byte, v uint64) []byte { return socketFlags.moreBits(socketTypes.one(b, v&0xf), v&^0xf) }),
	"sockflags":   value32(socketFlags.bits),
	"msgflags":    value32(messageFlags.bits),
	"shutdown":    value32(shutdowns.one),
	"level":       value32(socketLevels.one),
	"sockopt":     {show: showSocketOption},
	"optval":      {show: showOptionValue, fetch: event.Fetch{Extent: event.NextArgument, Size: 5}},
	"outoptval":   {show: showOptionValue, fetch: event.Fetch{Extent: event.NextPointed, Size: 5, Output: true}},
	"sockaddr":    naming(pointed(event.Fetch{Extent: event.NextArgument, Size: socketAddressBytes}, 2, appendSocketAddress)),
	"outsockaddr": pointed(event.Fetch{Extent: event.NextPointed, Size: socketAddressBytes, Output: true}, 2, appendSocketAddress),

	"cloneflags": value(appendCloneFlags),
	"cloneargs": input(8, func(b, data []byte) []byte {
		return append(cloneFlags.bits(append(b, "{flags="...), word64(data, 0)), '}')
	}),
	"waitflags":  value32(waitFlags.bits),
	"waitstatus": {show: showWaitStatus, fetch: event.Fetch{Extent: event.Fixed, Size: 4, Output: true}},
	"resource":   value32(resources.one),
	"rlimit":     wide(input(16, appendLimit)),
	"outrlimit":  wide(output(16, appendLimit)),
	"prctl":      value32(prctlOptions.one),

	"prot":       value32(protections.bits),
	"mapflags":   value32(mapFlags.bits),
	"remapflags": value32(remapFlags.bits),
	"advice":     value32(memoryAdvice.one),

	"signal":       value32(appendSignal),
	"sighow":       value32(maskChanges.one),
	"sigset":       input(8, appendSignalSet),
	"outsigset":    output(8, appendSignalSet),
	"sigaction":    wide(input(16, appendAction)),
	"outsigaction": wide(output(16, appendAction)),

	"clock":       value32(clocks.one),
	"timerflags":  value32(timerFlags.bits),
	"timespec":    wide(input(16, appendTimespec)),
	"outtimespec": wide(output(16, appendTimespec)),
	"timeleft":    timeLeft(appendTimespec),
	"timevalleft": timeLeft(func(b, data []byte) []byte { return appendSeconds(b, data, 6) }),
	"futexop":     value32(func(b []byte, v uint64) []byte { return futexFlags.moreBits(futexOperations.one(b, v&0x7f), v&^0x7f) }),
	"futextime":   {show: showFutexTime, wide: true, fetch: event.Fetch{Extent: event.Fixed, Size: 16}},
}

func showLong(b []byte, c *event.Call, i int) []byte {
	if c.ABI == abi.I386 || c.ABI == abi.ARM {
		return appendInt(b, int32(c.Args[i]))
	}
	return appendInt(b, int64(c.Args[i]))
}

func showDescriptor(b []byte, c *event.Call, i int) []byte {
	return appendDescriptor(b, int32(c.Args[i]), c.Descriptors[i])
}

func showDirectory(b []byte, c *event.Call, i int) []byte {
	if int32(c.Args[i]) == unix.AT_FDCWD {
		return append(b, "AT_FDCWD"...)
	}
	return showDescriptor(b, c, i)
}

func showString(b []byte, c *event.Call, i int) []byte {
	switch {
	case c.Memory[i] != nil:
		return appendQuoted(b, c.Memory[i], len(c.Memory[i]) >= decoderOf(c).params[i].fetch.Size-1)
	case c.Args[i] == 0:
		return append(b, "NULL"...)
	}
	return append(appendHex(b, c.Args[i]), " (unreadable)"...)
}

func showContents(b []byte, c *event.Call, i int, size uint64) []byte {
	if c.Memory[i] == nil {
		return appendPointer(b, c.Args[i])
	}
	return appendQuoted(b, c.Memory[i], uint64(len(c.Memory[i])) < size)
}

func showInput(b []byte, c *event.Call, i int) []byte { return showContents(b, c, i, c.Args[i+1]) }
func showMoved(b []byte, c *event.Call, i int) []byte { return showContents(b, c, i, uint64(c.Ret)) }

func appendOpenFlags(b []byte, flags uint64) []byte {
	return openFlags.moreBits(accessModes.one(b, flags&unix.O_ACCMODE), flags&^unix.O_ACCMODE)
}

func showCreateMode(b []byte, c *event.Call, i int) []byte {
	if flags := c.Args[i-1]; flags&unix.O_CREAT == 0 && flags&unix.O_TMPFILE != unix.O_TMPFILE {
		return b
	}
	return appendOctal(b, uint64(uint32(c.Args[i])))
}

func showSocketOption(b []byte, c *event.Call, i int) []byte {
	var known names
	switch int32(c.Args[i-1]) {
	case unix.SOL_SOCKET:
		known = socketOptions
	case unix.SOL_TCP:
		known = tcpOptions
	}
	return known.one(b, uint64(uint32(c.Args[i])))
}

// showOptionValue shows plain numbers alone: a longer option can be a key.
func showOptionValue(b []byte, c *event.Call, i int) []byte {
	if len(c.Memory[i]) != 4 {
		return appendPointer(b, c.Args[i])
	}
	return append(appendInt(append(b, '['), int32(word32(c.Memory[i], 0))), ']')
}

func appendCloneFlags(b []byte, flags uint64) []byte {
	if signal := flags & unix.CSIGNAL; signal != 0 {
		return cloneFlags.moreBits(appendSignal(b, signal), flags&^unix.CSIGNAL)
	}
	return cloneFlags.bits(b, flags)
}

func appendSignal(b []byte, number uint64) []byte {
	if number < 1 || number > lastSignal {
		return appendInt(b, int32(number))
	}
	return append(b, abi.SignalName(int(number))...)
}

// showFutexTime knows that the other operations pass a number in the timeout's place.
func showFutexTime(b []byte, c *event.Call, i int) []byte {
	switch name, _ := futexOperations.find(c.Args[1] & 0x7f); name {
	case "FUTEX_WAIT", "FUTEX_WAIT_BITSET", "FUTEX_LOCK_PI", "FUTEX_LOCK_PI2", "FUTEX_WAIT_REQUEUE_PI":
		if len(c.Memory[i]) >= 16 {
			return appendTimespec(b, c.Memory[i])
		}
	}
	return appendPointer(b, c.Args[i])
}
