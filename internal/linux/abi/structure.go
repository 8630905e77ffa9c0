package abi

import (
	"strconv"
	"strings"
	"sync"
)

// structures declares what the parameters of syscalls point to:
//
//	NAME[@ABI]: FIELD:TYPE[COUNT][:MEANING]...
//
// A type is a number (see numberSizes) or a structure. A meaning is a type of parameter, and says how a
// number is shown. A field named _ says nothing, and one that ends in ? says nothing when it is 0.
const structures = `
timespec: seconds:time nanoseconds:time
timeval: seconds:long microseconds:long
itimerspec: interval:timespec value:timespec
itimerval: interval:timeval value:timeval
utimbuf: access:long modification:long
timezone: minuteswest:int dsttime:int
tms: user:long system:long children_user:long children_system:long
rusage: user:timeval system:timeval maxrss?:long _:long[3] minflt?:long majflt?:long _:long inblock?:long oublock?:long _:long[3] nvcsw?:long nivcsw?:long
rlimit: soft:size:limit hard:size:limit
rlimit64: soft:u64:limit hard:u64:limit
utsname: sysname:char[65] nodename:char[65] release:char[65] _:char[65] machine:char[65]
sysinfo: uptime:long loads:size[3] totalram:size freeram:size sharedram:size bufferram:size totalswap:size freeswap:size procs:u16 totalhigh?:size freehigh?:size mem_unit:uint
stat: _:u64[2] mode:uint:filemode _:uint[3] rdev?:u64:device _:u64 size:i64
stat@x86_64: _:u64[3] mode:uint:filemode _:uint[3] rdev?:u64:device size:i64
stat@i386: _:uint[2] mode:u16:filemode _:u16[3] rdev?:uint:device size:uint
stat@arm: _:uint[2] mode:u16:filemode _:u16[3] rdev?:uint:device size:uint
stat64: _:u64 _:uint[2] mode:uint:filemode _:uint[3] rdev?:u64:device _:uint size:i64
statx: mask:uint:statxmask _:uint attributes?:u64:statxattributes _:uint[3] mode:u16:filemode _:u64 size:u64
statfs: type:size:filesystem bsize:long blocks:size bfree:size bavail:size files:size ffree:size fsid:uint[2]:hex namelen:long frsize:long flags:size:statfsflags
open_how: flags:u64:openflags mode:u64:mode resolve:u64:resolve
lock: type:i16:locktype whence:i16:whence start:long len:long pid?:int
lock64: type:i16:locktype whence:i16:whence start:i64 len:i64 pid?:int
termios: iflag:uint:inputmodes oflag:uint:outputmodes cflag:uint:controlmodes lflag:uint:localmodes
winsize: rows:u16 columns:u16 xpixel?:u16 ypixel?:u16
ifreq: name:char[16]
pollfd: fd:int events:u16:pollevents revents?:u16:pollevents
epoll_event: events:uint:epollevents data:u64:cookie
epoll_event@x86_64: events:uint:epollevents data:packed64:cookie
epoll_event@x32: events:uint:epollevents data:packed64:cookie
io_uring_params: sq_entries:uint cq_entries:uint flags:uint:uringsetup sq_thread_cpu?:uint sq_thread_idle?:uint features:uint:uringfeatures
iovec: base:ptr length:size
msghdr: name:ptr namelen:uint iov:ptr iovlen:size control:ptr controllen:size flags:uint
mmsghdr: header:msghdr length:uint
cmsghdr: length:size level:int type:int
linger: onoff:int seconds:int
ucred: pid:int uid:uint gid:uint
clone_args: flags:u64:cloneflags pidfd?:u64:ptr child_tid?:u64:ptr parent_tid?:u64:ptr exit_signal:u64:signal stack?:u64:ptr stack_size?:u64:hex tls?:u64:ptr
sched_param: priority:int
sched_attr: size:uint policy:uint:policy flags?:u64:hex nice:int priority:uint runtime?:u64 deadline?:u64 period?:u64
cap_header: version:uint:capversion pid:int
cap_data: effective:uint permitted:uint inheritable:uint effective_high:uint permitted_high:uint inheritable_high:uint
sock_fprog: len:u16 filter:ptr
sigset: bits:packed64
sigaction: handler:ptr:handler flags:size:handlerflags restorer?:ptr mask?:sigset
stack: sp:ptr flags:uint:stackflags size:size
sigevent: value:ptr signal:int:signal notify:int:notify
siginfo: signal:int errno:int code:int details:size[4]
sembuf: num:u16 op:i16 flags:i16:hex32
`

// numberSizes has the bytes of each type of number, with 0 for those of a pointer. packed64 is
// aligned as 32 bits are, and time has 64 bits in the calls that say so.
var numberSizes = map[string]int{
	"char": 1, "i16": 2, "u16": 2, "int": 4, "uint": 4, "i64": 8, "u64": 8, "packed64": 8, "long": 0, "size": 0, "ptr": 0, "time": 0,
}

// A Layout is a number or a structure as it lies in memory.
type Layout struct {
	Type   string
	Size   int
	Signed bool
	// Fields is nil for a number, and lacks those that say nothing.
	Fields []Field
	align  int
}

// A Field is a member of a structure. Count is 0 unless it is an array.
type Field struct {
	Layout
	Name, Meaning string
	Offset, Count int
	// Optional says that a value of 0 is not worth showing.
	Optional bool
}

// Field returns the field of a name, which must exist.
func (l *Layout) Field(name string) *Field {
	for i := range l.Fields {
		if l.Fields[i].Name == name {
			return &l.Fields[i]
		}
	}
	panic("abi: " + l.Type + " has no field " + name)
}

// LayoutOf returns how the named call of an ABI lays a type out. It reports false for an unknown
// type, and on x32, whose calls are of two minds about it, for one that holds a long.
func LayoutOf(a ABI, call, typeName string) (Layout, bool) {
	if size, isNumber := numberSizes[typeName]; isNumber {
		return numberLayout(a, call, typeName, size), size != 0 || a != X32
	}
	fields, known := structureFields()[typeName+"@"+a.String()]
	if !known {
		fields, known = structureFields()[typeName]
	}
	layout := Layout{Type: typeName, align: 1}
	for _, words := range fields {
		name, optional := strings.CutSuffix(words[0], "?")
		fieldType, count, _ := strings.Cut(strings.TrimSuffix(words[1], "]"), "[")
		field := Field{Name: name, Optional: optional, Meaning: strings.Join(words[2:], "")}
		field.Count, _ = strconv.Atoi(count) // 0 without one
		if field.Layout, known = LayoutOf(a, call, fieldType); !known {
			break
		}
		field.Offset = roundUp(layout.Size, field.align)
		layout.Size, layout.align = field.Offset+field.Size*max(1, field.Count), max(layout.align, field.align)
		if name != "_" {
			layout.Fields = append(layout.Fields, field)
		}
	}
	layout.Size = roundUp(layout.Size, layout.align)
	return layout, known
}

func numberLayout(a ABI, call, typeName string, size int) Layout {
	takes64BitTimes := strings.HasSuffix(call, "time64") || call == "epoll_pwait2"
	switch {
	case size != 0:
	case !a.Is32Bit() || typeName == "time" && takes64BitTimes:
		size = 8
	default:
		size = 4
	}
	layout := Layout{Type: typeName, Size: size, align: size, Signed: typeName[0] == 'i' || typeName == "long" || typeName == "time"}
	if a == I386 || typeName == "packed64" {
		layout.align = min(size, 4)
	}
	return layout
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

var structureFields = sync.OnceValue(func() map[string][][]string {
	all := map[string][][]string{}
	for line := range strings.Lines(strings.TrimSpace(structures)) {
		name, fields, _ := strings.Cut(line, ":")
		for field := range strings.FieldsSeq(fields) {
			all[name] = append(all[name], strings.Split(field, ":"))
		}
	}
	return all
})
