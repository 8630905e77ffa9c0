//go:build ignore

// Mkconstants writes constants.go from the x/sys/unix that go.mod names, and takes the few
// constants that it lacks from the kernel's headers (Debian's linux-libc-dev for amd64).
package main

import (
	"bytes"
	"cmp"
	"fmt"
	"go/format"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sets has a line for each set of constants:
//
//	NAME: CHOICE... | FLAG...
//
// A word is a constant or a glob of them, and after a - those to leave out. Of two names for one
// value the first counts, and a flag of several bits has to come before those bits. NAME=VALUE gives
// what no source has; of O_LARGEFILE's two values, each architecture has taken one for another flag.
const sets = `
openflags: O_RDONLY O_WRONLY O_RDWR | O_TMPFILE O_SYNC O_CREAT O_* -O_ACCMODE -O_NDELAY -O_RDWR -O_WRONLY O_LARGEFILE=0x8000 O_LARGEFILE=0x20000
fdflags: | O_NONBLOCK O_CLOEXEC O_DIRECT
cloexec: | FD_CLOEXEC
resolve: | RESOLVE_*
atflags: | AT_SYMLINK_NOFOLLOW AT_REMOVEDIR AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH AT_RECURSIVE
statxflags: AT_STATX_SYNC_AS_STAT AT_STATX_FORCE_SYNC AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH
statxmask: | STATX_ALL STATX_BASIC_STATS STATX_* -STATX_ATTR_* -STATX__*
statxattributes: | STATX_ATTR_*
accessflags: | AT_SYMLINK_NOFOLLOW AT_EACCESS AT_EMPTY_PATH
access: | F_OK R_OK W_OK X_OK
renameflags: | RENAME_*
closerange: | CLOSE_RANGE_*
whence: SEEK_* -SEEK_MAX
fcntl: F_DUPFD* F_GET* F_SET* F_OFD_* F_NOTIFY F_ADD_SEALS -F_*LK*64
locktype: F_RDLCK F_WRLCK F_UNLCK
seals: | F_SEAL_*
flock: | LOCK_SH LOCK_EX LOCK_NB LOCK_UN
fadvice: FADV_*
fallocate: | FALLOC_FL_*
syncrange: | SYNC_FILE_RANGE_* -*_AND_WAIT
spliceflags: | SPLICE_F_*
rwflags: | RWF_* -RWF_SUPPORTED -RWF_WRITE_LIFE*
xattrflags: | XATTR_CREATE XATTR_REPLACE
filetype: S_IF* -S_IFMT | S_ISUID S_ISGID S_ISVTX
filesystem: EXT2_SUPER_MAGIC *_SUPER_MAGIC *FS_MAGIC SELINUX_MAGIC
statfsflags: | ST_* ST_VALID=0x20
mountflags: | MS_RDONLY MS_NOSUID MS_NODEV MS_SILENT MS_* -MS_SYNC -MS_ASYNC -MS_INVALIDATE -MS_MGC_* -MS_RMT_MASK -MS_NOUSER
umountflags: | MNT_FORCE MNT_DETACH MNT_EXPIRE UMOUNT_NOFOLLOW
inotifyflags: | IN_NONBLOCK IN_CLOEXEC
inotifymask: | IN_* -IN_CLASS* -IN_LOOPBACKNET -IN_ALL_EVENTS -IN_CLOSE -IN_MOVE -IN_NONBLOCK -IN_CLOEXEC
memfdflags: | MFD_CLOEXEC MFD_ALLOW_SEALING MFD_HUGETLB MFD_NOEXEC_SEAL MFD_EXEC
eventfdflags: | EFD_*
epollflags: | EPOLL_CLOEXEC
signalfdflags: | SFD_*
timerfdflags: | TFD_NONBLOCK TFD_CLOEXEC
timerfdset: | TFD_TIMER_*
pollevents: | POLL* -POLL_*
epollop: EPOLL_CTL_*
epollevents: | EPOLL* -EPOLL_*
uringsetup: | IORING_SETUP_*
uringfeatures: | IORING_FEAT_*
uringenter: | IORING_ENTER_*
ioctl: TCGETS* TCSETS* TCSBRK TCXONC TCFLSH FIONREAD TIOCOUTQ TIOCG* TIOCS* TIOCNOTTY TIOCEXCL TIOCPKT FIO* FICLONE* FIDEDUPERANGE FS_IOC_* BLK* SIOCGIF* SIOCSIF* SIOCETHTOOL PERF_EVENT_IOC_* NS_GET_* TUNSETIFF LOOP_SET_* -LOOP_*_FLAGS LOOP_GET_* LOOP_C* RNDGETENTCNT -TIOCSER_* -BLKPG_* -PERF_EVENT_IOC_FLAG*
inputmodes: | IGNBRK BRKINT IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IUCLC IXON IXANY IXOFF IMAXBEL IUTF8
outputmodes: | OPOST OLCUC ONLCR OCRNL ONOCR ONLRET OFILL OFDEL XTABS
controlmodes: B[0-9]* | CS8 CS7 CS6 CSTOPB CREAD PARENB PARODD HUPCL CLOCAL CRTSCTS
localmodes: | ISIG ICANON XCASE ECHO* NOFLSH TOSTOP FLUSHO PENDIN IEXTEN EXTPROC
family: AF_UNIX AF_NETLINK AF_* -AF_MAX
socktype: SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_RDM SOCK_SEQPACKET SOCK_PACKET | SOCK_NONBLOCK SOCK_CLOEXEC
sockflags: | SOCK_NONBLOCK SOCK_CLOEXEC
ipprotocol: IPPROTO_IP IPPROTO_*
netlinkprotocol: NETLINK_ROUTE NETLINK_SOCK_DIAG NETLINK_XFRM NETLINK_SELINUX NETLINK_AUDIT NETLINK_CONNECTOR NETLINK_NETFILTER NETLINK_KOBJECT_UEVENT NETLINK_GENERIC
msgflags: | MSG_DONTROUTE MSG_* -MSG_STAT* -MSG_INFO -MSG_NOERROR -MSG_EXCEPT -MSG_COPY
shutdown: SHUT_*
level: SOL_SOCKET SOL_IP SOL_*
SOL_SOCKET: SO_RCVTIMEO SO_SNDTIMEO SO_ATTACH_FILTER SO_* -SO_EE_* -SO_VM_* -SO_*_OLD -SO_DETACH_BPF
SOL_TCP: TCP_NODELAY TCP_MAXSEG TCP_CORK TCP_KEEP* TCP_* -TCP_ACCECN_* -TCP_CC_INFO -TCP_COOKIE_* -TCP_MD5SIG_* -TCP_MSS* -TCP_MAXWIN -TCP_MAX_* -TCP_REPAIR_O[FN]* -TCP_CM_INQ -TCP_V?_FLOW -TCP_BPF_* -TCP_CA_* -TCP_NLA_* -TCP_AO_*
SOL_UDP: UDP_CORK UDP_ENCAP UDP_SEGMENT UDP_GRO
SOL_IP: IP_TOS IP_TTL IP_HDRINCL IP_OPTIONS IP_PKTINFO IP_MTU* IP_RECV* IP_FREEBIND IP_TRANSPARENT IP_MULTICAST_* IP_*_MEMBERSHIP IP_BIND_* IP_LOCAL_PORT_RANGE
SOL_IPV6: IPV6_V6ONLY IPV6_*CAST_* IPV6_RECV* IPV6_MTU* IPV6_PKTINFO IPV6_HOPLIMIT IPV6_TCLASS IPV6_*_MEMBERSHIP IPV6_DONTFRAG IPV6_FREEBIND IPV6_TRANSPARENT
SOL_NETLINK: NETLINK_*_MEMBERSHIP* NETLINK_PKTINFO NETLINK_NO_ENOBUFS NETLINK_*_ACK NETLINK_GET_STRICT_CHK
controltype: SCM_RIGHTS SCM_CREDENTIALS SCM_SECURITY SCM_PIDFD SCM_TIMESTAMP SCM_TIMESTAMPNS SCM_TIMESTAMPING
cloneflags: | CLONE_* -CLONE_ARGS_*
waitflags: | WNOHANG WSTOPPED WEXITED WCONTINUED WNOWAIT WNOTHREAD WALL WCLONE
idtype: P_ALL P_PID P_PGID P_PIDFD
resource: RLIMIT_*
rusagewho: RUSAGE_*
priowho: PRIO_PROCESS PRIO_PGRP PRIO_USER
policy: SCHED_OTHER=0 SCHED_FIFO SCHED_RR SCHED_BATCH SCHED_IDLE SCHED_DEADLINE | SCHED_RESET_ON_FORK
prctl: PR_SET_VMA PR_SET_MM PR_SET_PTRACER PR_[GS]ET_* PR_CAPBSET_* PR_CAP_AMBIENT PR_MCE_KILL PR_TASK_PERF_* -PR_SET_MM_* -PR_SET_VMA_* -PR_SET_PTRACER_*
archprctl: ARCH_[GS]ET_* ARCH_REQ_* ARCH_MAP_*
capability: CAP_* -CAP_LAST_CAP
capversion: LINUX_CAPABILITY_VERSION_*
seccompop: SECCOMP_SET_MODE_* SECCOMP_GET_*
seccompflags: | SECCOMP_FILTER_FLAG_*
ptracerequest: PTRACE_TRACEME PTRACE_PEEK[TDU]* PTRACE_POKE* PTRACE_CONT PTRACE_KILL PTRACE_SINGLESTEP PTRACE_??TACH PTRACE_SYSCALL PTRACE_[GS]ETREG* PTRACE_[GS]ETSIG* PTRACE_SETOPTIONS PTRACE_GETEVENTMSG PTRACE_SEIZE PTRACE_INTERRUPT PTRACE_LISTEN PTRACE_GET_SYSCALL_INFO
bpfcommand: BPF_MAP_CREATE BPF_MAP_*_ELEM BPF_MAP_GET_* BPF_MAP_*_BATCH BPF_MAP_FREEZE BPF_PROG_LOAD BPF_PROG_??TACH BPF_PROG_GET_* BPF_PROG_QUERY BPF_OBJ_PIN BPF_OBJ_GET* BPF_BTF_* BPF_RAW_TRACEPOINT_OPEN BPF_LINK_CREATE BPF_ITER_CREATE
membarrier: MEMBARRIER_CMD_GLOBAL MEMBARRIER_CMD_* -MEMBARRIER_CMD_FLAG_*
randomflags: | GRND_*
prot: | PROT_NONE PROT_READ PROT_WRITE PROT_EXEC PROT_GROWS*
mapflags: MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE | MAP_FIXED MAP_ANONYMOUS MAP_* -MAP_HUGE_* -MAP_TYPE -MAP_SHARED* -MAP_PRIVATE -MAP_DROPPABLE
remapflags: | MREMAP_*
advice: MADV_*
msyncflags: | MS_ASYNC MS_INVALIDATE MS_SYNC
mlockall: | MCL_*
sighow: SIG_BLOCK SIG_UNBLOCK SIG_SETMASK
handler: SIG_DFL=0 SIG_IGN=1
handlerflags: | SA_RESTORER SA_*
stackflags: | SS_ONSTACK SS_DISABLE
notify: SIGEV_SIGNAL SIGEV_NONE SIGEV_THREAD SIGEV_THREAD_ID
signalcode: SI_USER SI_KERNEL SI_QUEUE SI_TIMER SI_MESGQ SI_ASYNCIO SI_SIGIO SI_TKILL
SIGCHLD: CLD_*
SIGSEGV: SEGV_*
SIGBUS: BUS_ADR* BUS_OBJERR BUS_MCEERR_*
SIGILL: ILL_*
SIGFPE: FPE_*
SIGTRAP: TRAP_* -TRAP_PERF_FLAG*
SIGSYS: SYS_SECCOMP=1 SYS_USER_DISPATCH=2
clock: CLOCK_REALTIME* CLOCK_MONOTONIC* CLOCK_*_CPUTIME_ID CLOCK_BOOTTIME* CLOCK_TAI
timerflags: | TIMER_ABSTIME
itimer: ITIMER_*
futexop: FUTEX_WAIT FUTEX_WAKE FUTEX_*REQUEUE* FUTEX_WAKE_OP FUTEX_*LOCK_PI* FUTEX_WA??_BITSET | FUTEX_PRIVATE_FLAG FUTEX_CLOCK_REALTIME
futexbits: FUTEX_BITSET_MATCH_ANY
ipckey: IPC_PRIVATE
ipcflags: | IPC_CREAT IPC_EXCL IPC_NOWAIT
ipccommand: IPC_RMID IPC_SET IPC_STAT IPC_INFO GETPID GETVAL GETALL GETNCNT GETZCNT SETVAL SETALL
`

var headers = strings.Fields(`asm-generic/poll.h linux/futex.h linux/membarrier.h linux/io_uring.h linux/sem.h linux/ipc.h linux/signal.h asm-generic/signal-defs.h
	asm-generic/siginfo.h asm-generic/ioctls.h x86_64-linux-gnu/asm/prctl.h x86_64-linux-gnu/asm/signal.h`)

// A definition has the value on amd64, and the Go expression that gives it on any architecture.
type definition struct {
	value      int64
	expression string
}

func main() {
	known := definitions()
	var out bytes.Buffer
	out.WriteString("// Code generated by mkconstants.go. DO NOT EDIT.\n\npackage abi\n\nimport \"golang.org/x/sys/unix\"\n\n")
	out.WriteString("var constants = map[string]*Constants{\n")
	for line := range strings.Lines(strings.TrimSpace(sets)) {
		name, words, _ := strings.Cut(line, ":")
		choices, flags, _ := strings.Cut(words, "|")
		fmt.Fprintf(&out, "%q: {\n", name)
		write(&out, "Choices", choices, known)
		write(&out, "Flags", flags, known)
		out.WriteString("},\n")
	}
	out.WriteString("}\n")
	source, err := format.Source(out.Bytes())
	check(err)
	check(os.WriteFile("constants.go", source, 0o644))
}

func write(out *bytes.Buffer, field, list string, known map[string]definition) {
	words := strings.Fields(list)
	if len(words) == 0 {
		return
	}
	isLeftOut := func(name string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return matches(word, "-"+name) && word[0] == '-' })
	}
	fmt.Fprintf(out, "%s: []Constant{\n", field)
	taken := map[int64]bool{}
	for _, word := range words {
		if name, number, given := strings.Cut(word, "="); given {
			value, err := strconv.ParseInt(number, 0, 64)
			check(err)
			word, known[name], taken[value] = name, definition{value, number}, false
		}
		names := slices.DeleteFunc(slices.Collect(maps.Keys(known)), func(name string) bool { return !matches(word, name) })
		if len(names) == 0 && word[0] != '-' {
			log.Fatalf("no constant matches %s", word)
		}
		slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(known[a].value, known[b].value), cmp.Compare(a, b)) })
		for _, name := range names {
			value := known[name].value
			if !taken[value] && (name == word || !isLeftOut(name) && (value != 0 || field != "Flags")) {
				taken[value] = true
				fmt.Fprintf(out, "{%q, %s},\n", name, known[name].expression)
			}
		}
	}
	out.WriteString("},\n")
}

func matches(pattern, name string) bool {
	matched, err := path.Match(pattern, name)
	check(err)
	return matched
}

func definitions() map[string]definition {
	listed, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	check(err)
	dir := strings.TrimSpace(string(listed))
	const number = `(?:(-?(?:0x[0-9a-fA-F]+|\d+))U?|\(1U? << (\d+)\))(?:[\s,]|$)`
	inGo := func(goarch string) map[string]int64 {
		files := strings.Fields(strings.ReplaceAll("constants.go zerrors_linux.go ztypes_linux.go zerrors_linux_@.go ztypes_linux_@.go", "@", goarch))
		return scan(dir, files, `(?m)^(?:\t|const )([A-Z]\w+) += `+number)
	}
	known := map[string]definition{}
	for name, value := range scan("/usr/include", headers, `(?m)^(?:# *define\s+|\t)([A-Z]\w+)\s+(?:= )?`+number) {
		known[name] = definition{value, fmt.Sprintf("%#x", value)}
	}
	onARM64 := inGo("arm64")
	for name, value := range inGo("amd64") {
		known[name] = definition{value, fmt.Sprintf("%#x", value)}
		if _, everywhere := onARM64[name]; everywhere {
			known[name] = definition{value, "unix." + name}
		}
	}
	return known
}

// scan finds definitions by a pattern whose groups are a name, a number and else a bit's position.
func scan(dir string, files []string, pattern string) map[string]int64 {
	values := map[string]int64{}
	for _, file := range files {
		source, err := os.ReadFile(filepath.Join(dir, file))
		check(err)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(source), -1) {
			if bit, err := strconv.Atoi(match[3]); err == nil {
				values[match[1]] = 1 << bit
			} else if value, err := strconv.ParseInt(match[2], 0, 64); err == nil {
				values[match[1]] = value
			}
		}
	}
	return values
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
