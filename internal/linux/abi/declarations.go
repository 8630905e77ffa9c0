package abi

// declarations is the one table of syscall signatures, under the classes that the calls are in:
//
//	NAME...: PARAMETER... [= RESULT]
//	| COMMAND...: PARAMETER... [= RESULT]
//
// A parameter is a word for its type, which may be a set of constants. A * before it marks an operand,
// and a ? the command that chooses among the | lines below. "unused" is one that the kernel ignores.
//
// <T points to a T that the kernel reads, >T to one that it writes, and <>T to one that it replaces.
// T is a number or one of structures. T[2] is an array, and its length may also be the next argument
// (T[+]), the previous one (T[-]), or the result within either (T[=+], T[=-]).
//
// A result is fd, address, never, read or written for a number of bytes, or a type of parameter.
var declarations = map[string]string{
	"": `
		read: *fd outbuf size = read
		write: *fd inbuf size = written
		pread64: *fd outbuf size offset = read
		pwrite64: *fd inbuf size offset = written
		readv: *fd outiovec int = read
		writev: *fd iovec int = written
		preadv: *fd outiovec int position = read
		pwritev: *fd iovec int position = written
		preadv2: *fd outiovec int position unused rwflags = read
		pwritev2: *fd iovec int position unused rwflags = written
		open: *path openflags createmode = fd
		openat: *dirfd *path openflags createmode = fd
		openat2: *dirfd *path <open_how size = fd
		creat: *path mode = fd
		close fchdir: fd
		fsync fdatasync syncfs: *fd
		close_range: uint uint closerange
		dup: fd = fd
		dup2: fd int = fd
		dup3: fd int fdflags = fd
		pipe: fdpair
		pipe2: fdpair fdflags
		lseek: *fd long whence
		_llseek: *fd highlow unused >i64 whence
		fcntl fcntl64: *fd ?fcntl hex
		| F_DUPFD F_DUPFD_CLOEXEC: fd fcntl int = fd
		| F_GETFD: fd fcntl = cloexec
		| F_SETFD: fd fcntl cloexec
		| F_GETFL: fd fcntl = openflags
		| F_SETFL: fd fcntl openflags
		| F_GETLK: fd fcntl >lock
		| F_SETLK F_SETLKW: fd fcntl <lock
		| F_OFD_GETLK: fd fcntl >lock64
		| F_OFD_SETLK F_OFD_SETLKW: fd fcntl <lock64
		| F_GETOWN F_GETSIG F_GETLEASE F_GETPIPE_SZ: fd fcntl
		| F_SETOWN F_SETPIPE_SZ: fd fcntl int
		| F_SETSIG: fd fcntl signal
		| F_SETLEASE: fd fcntl locktype
		| F_GET_SEALS: fd fcntl = seals
		| F_ADD_SEALS: fd fcntl seals
		ioctl: *fd ?ioctl hex
		| TCGETS TCGETS2: fd ioctl >termios
		| TCSETS TCSETSW TCSETSF TCSETS2 TCSETSW2 TCSETSF2: fd ioctl <termios
		| TIOCGWINSZ: fd ioctl >winsize
		| TIOCSWINSZ: fd ioctl <winsize
		| FIONREAD TIOCOUTQ TIOCGPGRP TIOCGSID TIOCGPTN BLKSSZGET FS_IOC_GETFLAGS RNDGETENTCNT: fd ioctl >int
		| FIONBIO FIOASYNC TIOCSPGRP TIOCSPTLCK TIOCPKT FS_IOC_SETFLAGS: fd ioctl <int
		| BLKGETSIZE64: fd ioctl >u64
		| FIOCLEX FIONCLEX TIOCNOTTY TIOCEXCL: fd ioctl
		| TIOCSCTTY TCSBRK TCXONC TCFLSH: fd ioctl int
		| FICLONE: fd ioctl fd
		| TIOCGPTPEER: fd ioctl openflags = fd
		| SIOCGIFINDEX SIOCGIFNAME SIOCGIFFLAGS SIOCSIFFLAGS SIOCGIFADDR SIOCGIFMTU SIOCGIFHWADDR TUNSETIFF: fd ioctl <ifreq
		flock: *fd flock
		truncate: *path long
		truncate64: path offset
		ftruncate: *fd long
		ftruncate64: *fd offset
		fallocate: *fd fallocate offset offset
		fadvise64: *fd offset long fadvice
		fadvise64_64: fd offset offset fadvice
		arm_fadvise64_64: fd fadvice offset offset
		readahead: *fd offset size
		sync_file_range: *fd offset offset syncrange
		arm_sync_file_range: fd syncrange offset offset
		sync:
		splice copy_file_range: fd <>i64 *fd <>i64 size spliceflags = written
		tee: fd *fd size spliceflags = written
		vmsplice: *fd iovec size spliceflags = written
		getdents getdents64: *fd ptr uint
		access: *path access
		faccessat: *dirfd *path access
		faccessat2: *dirfd *path access accessflags
		readlink: *path outpath size
		readlinkat: *dirfd *path outpath size
		getcwd: outpath size
		chdir rmdir unlink: *path
		chroot acct swapoff: path
		swapon: path hex32
		umount2: *path umountflags
		mkdir chmod: *path mode
		mkdirat fchmodat: *dirfd *path mode
		fchmodat2: dirfd path mode atflags
		fchmod: fd mode
		umask: mode = mode
		mknod: path filemode nodedevice
		mknodat: dirfd path filemode nodedevice
		chown lchown: *path int int
		chown32 lchown32: path int int
		fchown fchown32: fd int int
		fchownat: *dirfd *path int int atflags
		unlinkat: *dirfd *path atflags
		rename link: *path path
		symlink pivot_root: path path
		renameat: *dirfd *path dirfd path
		renameat2: *dirfd *path dirfd path renameflags
		linkat: *dirfd *path dirfd path atflags
		symlinkat: path dirfd path
		utime: path <utimbuf
		utimes: path <timeval[2]
		futimesat: dirfd path <timeval[2]
		utimensat: dirfd path <timespec[2] atflags
		getxattr lgetxattr: *path string outbuf size
		fgetxattr: fd string outbuf size
		setxattr lsetxattr: path string inbuf size xattrflags
		fsetxattr: fd string inbuf size xattrflags
		listxattr llistxattr: *path outbuf size
		flistxattr: fd outbuf size
		removexattr lremovexattr: path string
		fremovexattr: fd string
		getxattrat setxattrat: dirfd path atflags string ptr size
		listxattrat: dirfd path atflags outbuf size
		removexattrat: dirfd path atflags string
		mount: path *path string mountflags ptr
		move_mount: dirfd path dirfd path hex32
		open_tree fspick: dirfd path hex32 = fd
		mount_setattr: dirfd path atflags ptr size
		name_to_handle_at: dirfd path ptr ptr atflags
		open_by_handle_at: fd ptr openflags = fd
		inotify_init: = fd
		inotify_init1: inotifyflags = fd
		epoll_create1: epollflags = fd
		inotify_add_watch: fd path inotifymask
		inotify_rm_watch: fd int
		fanotify_mark: fd hex32 mask64 dirfd path
		memfd_create: string memfdflags = fd
		eventfd epoll_create: uint = fd
		eventfd2: uint eventfdflags = fd
		timerfd_create: clock timerfdflags = fd
		timerfd_settime timerfd_settime64: fd timerfdset <itimerspec >itimerspec
		timerfd_gettime timerfd_gettime64: fd >itimerspec
		timer_create: clock <sigevent >int
		timer_settime timer_settime64: int timerflags <itimerspec >itimerspec
		timer_gettime timer_gettime64: int >itimerspec
		timer_delete timer_getoverrun: int
		poll: pollfds uint int
		ppoll: pollfds uint *timeleft <sigset size
		select _newselect: int fdset fdset fdset *timevalleft
		pselect6: int fdset fdset fdset *timeleft selectmask
		epoll_ctl: fd ?epollop fd <epoll_event
		| EPOLL_CTL_DEL: fd epollop fd ptr
		epoll_wait: fd >epoll_event[=+] int int
		epoll_pwait: fd >epoll_event[=+] int int <sigset size
		epoll_pwait2: fd >epoll_event[=+] int *<timespec <sigset size
		io_uring_setup: uint >io_uring_params = fd
		io_uring_enter: fd uint uint uringenter ptr size
		io_uring_register: fd uint ptr uint
		io_setup: uint >ptr
		io_destroy: hex
		io_submit: hex long ptr
		io_getevents: hex long long ptr <timespec
		perf_event_open: ptr int int int hex = fd
		bpf: bpfcommand ptr uint
		setns: fd cloneflags
		unshare: cloneflags
		futex: ptr ?futexop int *ptr ptr hex32
		| FUTEX_WAIT: ptr futexop uint <timespec
		| FUTEX_WAIT_BITSET: ptr futexop uint <timespec unused futexbits
		| FUTEX_WAKE: ptr futexop int
		| FUTEX_WAKE_BITSET: ptr futexop int unused unused futexbits
		| FUTEX_REQUEUE: ptr futexop int int ptr
		| FUTEX_CMP_REQUEUE FUTEX_CMP_REQUEUE_PI: ptr futexop int int ptr uint
		| FUTEX_WAKE_OP: ptr futexop int int ptr hex32
		| FUTEX_LOCK_PI FUTEX_LOCK_PI2: ptr futexop unused <timespec
		| FUTEX_UNLOCK_PI FUTEX_TRYLOCK_PI: ptr futexop
		| FUTEX_WAIT_REQUEUE_PI: ptr futexop uint <timespec ptr
		nanosleep: *timeleft remaining
		clock_nanosleep: clock timerflags *timeleft remaining
		sched_yield getpid getppid gettid getpgrp setsid restart_syscall:
		getpgid getsid alarm: int
		sched_getscheduler: int = policy
		sched_setscheduler: int policy <sched_param
		sched_getparam: int >sched_param
		sched_setparam: int <sched_param
		sched_getattr: int >sched_attr uint hex32
		sched_setattr: int <sched_attr hex32
		sched_get_priority_max sched_get_priority_min: policy
		sched_rr_get_interval: int >timespec
		setpgid ioprio_get: int int
		ioprio_set: int int hex32
		getpriority: priowho int
		setpriority: priowho int int
		sched_getaffinity: int size outcpuset
		sched_setaffinity: int size cpuset
		getitimer: itimer >itimerval
		getrusage: rusagewho >rusage
		setitimer: itimer <itimerval >itimerval
		getrlimit ugetrlimit: resource >rlimit
		setrlimit: resource <rlimit
		prlimit64: int resource <rlimit64 >rlimit64
		uname: >utsname
		sysinfo: >sysinfo
		times: >tms
		set_tid_address set_thread_area set_tls: ptr
		sethostname setdomainname: inbuf size
		personality: hex32
		set_robust_list: ptr size
		rseq: ptr uint hex32 hex32
		getrandom: outbuf size randomflags
		getcpu: >uint >uint
		membarrier: membarrier hex32 int
		arch_prctl: ?archprctl hex
		| ARCH_GET_FS ARCH_GET_GS: archprctl >ptr
		prctl: ?prctl hex hex hex hex
		| PR_SET_NAME: prctl name
		| PR_GET_NAME: prctl outname
		| PR_SET_PDEATHSIG: prctl signal
		| PR_GET_PDEATHSIG PR_GET_CHILD_SUBREAPER: prctl >int
		| PR_CAPBSET_READ PR_CAPBSET_DROP: prctl capability
		| PR_GET_DUMPABLE PR_GET_KEEPCAPS PR_GET_SECCOMP PR_GET_TIMERSLACK PR_GET_SECUREBITS: prctl
		| PR_SET_DUMPABLE PR_SET_KEEPCAPS PR_SET_TIMERSLACK PR_SET_CHILD_SUBREAPER PR_SET_PTRACER: prctl long
		| PR_SET_VMA: prctl int ptr size string
		seccomp: ?seccompop hex32 ptr
		| SECCOMP_SET_MODE_FILTER: seccompop seccompflags <sock_fprog
		pidfd_getfd: fd int hex32 = fd
		process_vm_readv process_vm_writev: int ptr size ptr size hex
		kcmp: int int int hex hex
		ptrace: ptracerequest int ptr ptr`,
	"stat": `
		stat lstat: *path >stat
		stat64 lstat64: *path >stat64
		statfs: *path >statfs
		statfs64: path size ptr
		fstat: *fd >stat
		fstat64: *fd >stat64
		fstatfs: *fd >statfs
		fstatfs64: fd size ptr
		newfstatat: *dirfd *path >stat atflags
		fstatat64: *dirfd *path >stat64 atflags
		statx: *dirfd *path statxflags statxmask >statx`,
	"network": `
		socket: family socktype protocol = fd
		socketpair: family socktype protocol fdpair
		bind: fd sockaddr uint
		connect: *fd *sockaddr uint
		listen: fd int
		accept: *fd outsockaddr <>uint = fd
		accept4: *fd outsockaddr <>uint sockflags = fd
		getsockname getpeername: fd outsockaddr <>uint
		shutdown: *fd shutdown
		send: *fd inbuf size msgflags = written
		recv: *fd outbuf size msgflags = read
		sendto: *fd inbuf size msgflags sockaddr uint = written
		recvfrom: *fd outbuf size msgflags outsockaddr <>uint = read
		sendmsg: *fd msghdr msgflags = written
		recvmsg: *fd outmsghdr msgflags = read
		sendmmsg: *fd mmsghdr uint msgflags
		recvmmsg: *fd outmmsghdr uint msgflags timeleft
		setsockopt: fd level sockopt optval uint
		getsockopt: fd level sockopt outoptval <>uint
		sendfile: *fd fd <>long size = written
		sendfile64: *fd fd <>i64 size = written
		socketcall: int ptr`,
	"process": `
		execve: *program argv envp
		execveat: *dirfd *program argv envp atflags
		fork vfork:
		clone: clone clonestack cloneparent clonefourth clonefifth
		clone3: <clone_args size
		exit exit_group: int = never
		wait4: int waitstatus waitflags childusage
		waitpid: int waitstatus waitflags
		waitid: idtype int >siginfo waitflags waitidusage
		pidfd_open: int hex32 = fd`,
	"process signal": `
		kill tkill: int signal
		tgkill: int int signal
		rt_sigqueueinfo: int signal <siginfo
		rt_tgsigqueueinfo: int int signal <siginfo
		pidfd_send_signal: fd signal <siginfo hex32`,
	"signal": `
		rt_sigaction: signal <sigaction >sigaction size
		sigaction: signal ptr ptr
		rt_sigprocmask: sighow <sigset >sigset size
		rt_sigpending: >sigset size
		rt_sigsuspend: <sigset size
		rt_sigtimedwait: <sigset >siginfo <timespec size = signal
		rt_sigreturn sigreturn pause:
		sigaltstack: <stack >stack
		signalfd: int <sigset size = fd
		signalfd4: int <sigset size signalfdflags = fd`,
	"memory": `
		brk: ptr = address
		mmap: ptr size prot mapflags *fd hex = address
		mmap2: ptr size prot mapflags *fd pages = address
		munmap mlock munlock: ptr size
		mprotect: ptr size prot
		pkey_mprotect: ptr size prot int
		mremap: ptr size size remapflags newaddress = address
		madvise: ptr size advice
		process_madvise: fd ptr size advice hex32
		msync: ptr size msyncflags
		mlock2 mseal: ptr size hex32
		pkey_alloc: hex32 hex32
		pkey_free: int
		mlockall: mlockall
		munlockall:
		mincore: ptr size ptr
		mbind: ptr size int ptr size hex32
		get_mempolicy: ptr ptr size ptr hex
		set_mempolicy: int ptr size
		move_pages: int size ptr ptr ptr hex32`,
	"memory ipc": `
		shmat: int ptr hex32 = address
		shmdt: ptr`,
	"ipc": `
		shmget: ipckey size ipcmode
		shmctl msgctl: int ipccommand ptr
		semget: ipckey int ipcmode
		semop: int <sembuf[+] size
		semtimedop: int <sembuf[+] size <timespec
		semctl: int int ipccommand hex
		msgget: ipckey ipcmode
		msgsnd: int ptr size ipcflags
		msgrcv: int ptr size long ipcflags
		ipc: uint hex hex hex hex hex`,
	"creds": `
		getuid geteuid getgid getegid getuid32 geteuid32 getgid32 getegid32:
		setuid setgid setfsuid setfsgid setuid32 setgid32: int
		setreuid setregid: int int
		setresuid setresgid setresuid32 setresgid32: int int int
		getresuid getresgid getresuid32 getresgid32: >uint >uint >uint
		getgroups getgroups32: int >uint[=-]
		setgroups setgroups32: int <uint[-]
		capget: <cap_header >cap_data
		capset: <cap_header <cap_data`,
	"clock": `
		clock_gettime clock_gettime64 clock_getres: clock >timespec
		clock_settime clock_settime64: clock <timespec
		clock_adjtime: clock ptr
		gettimeofday: >timeval >timezone
		settimeofday: <timeval <timezone
		time: >long
		adjtimex: ptr`,
}
