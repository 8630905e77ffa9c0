package abi

// declarations is the one table of syscall signatures, under the classes that the calls are in:
//
//	NAME...: PARAMETER... [= RESULT]
//
// A parameter is a word for its type, after a * if it is an operand. A result is fd, address, never,
// or read or written for a number of bytes.
var declarations = map[string]string{
	"": `
		read: *fd outbuf size = read
		write: *fd inbuf size = written
		pread64: *fd outbuf size long = read
		pwrite64: *fd inbuf size long = written
		readv: *fd iovec int = read
		writev: *fd iovec int = written
		preadv: *fd iovec int long = read
		pwritev: *fd iovec int long = written
		preadv2: *fd iovec int long long hex32 = read
		pwritev2: *fd iovec int long long hex32 = written
		open: *path openflags createmode = fd
		openat: *dirfd *path openflags createmode = fd
		openat2: *dirfd *path openhow size = fd
		creat: *path mode = fd
		close fchdir: fd
		fsync fdatasync syncfs: *fd
		close_range: uint uint hex32
		dup: fd = fd
		dup2: fd int = fd
		dup3: fd int fdflags = fd
		pipe: fdpair
		pipe2: fdpair fdflags
		lseek: *fd long whence
		_llseek: *fd size size ptr whence
		fcntl fcntl64: *fd fcntl hex
		ioctl: *fd ioctl hex
		flock: *fd flock
		truncate: *path long
		truncate64: path long
		ftruncate ftruncate64: *fd long
		fallocate: *fd hex32 long long
		fadvise64: *fd long long fadvice
		readahead: *fd long size
		sync_file_range: *fd long long hex32
		sync:
		splice copy_file_range: fd ptr *fd ptr size hex32 = written
		tee: fd *fd size hex32 = written
		vmsplice: *fd ptr size hex32 = written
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
		umount2: *path hex32
		mkdir chmod: *path mode
		mkdirat fchmodat: *dirfd *path mode
		fchmodat2: dirfd path mode atflags
		fchmod: fd mode
		umask: mode
		mknod: path mode hex
		mknodat: dirfd path mode hex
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
		utime utimes: path ptr
		futimesat: dirfd path ptr
		utimensat: dirfd path ptr atflags
		getxattr lgetxattr: *path string ptr size
		fgetxattr: fd string ptr size
		setxattr lsetxattr: path string inbuf size hex32
		fsetxattr: fd string inbuf size hex32
		listxattr llistxattr: *path ptr size
		flistxattr: fd ptr size
		removexattr lremovexattr: path string
		fremovexattr: fd string
		getxattrat setxattrat: dirfd path atflags string ptr size
		listxattrat: dirfd path atflags ptr size
		removexattrat: dirfd path atflags string
		mount: path *path string hex ptr
		move_mount: dirfd path dirfd path hex32
		open_tree fspick: dirfd path hex32 = fd
		mount_setattr: dirfd path atflags ptr size
		name_to_handle_at: dirfd path ptr ptr atflags
		open_by_handle_at: fd ptr openflags = fd
		inotify_init: = fd
		inotify_init1 epoll_create1: fdflags = fd
		inotify_add_watch: fd path hex32
		inotify_rm_watch: fd int
		fanotify_mark: fd hex32 hex dirfd path
		memfd_create: string hex32 = fd
		eventfd epoll_create: uint = fd
		eventfd2: uint fdflags = fd
		timerfd_create: clock fdflags = fd
		timerfd_settime: fd hex32 ptr ptr
		timerfd_gettime: fd ptr
		poll: pollfds uint int
		ppoll: pollfds uint *timeleft sigset size
		select _newselect: int ptr ptr ptr *timevalleft
		pselect6: int ptr ptr ptr *timeleft ptr
		epoll_ctl: fd epollop fd epollevent
		epoll_wait: fd ptr int int
		epoll_pwait: fd ptr int int sigset size
		epoll_pwait2: fd ptr int *timespec sigset size
		io_uring_setup: uint ptr = fd
		io_uring_enter: fd uint uint hex32 ptr size
		io_uring_register: fd uint ptr uint
		io_submit: hex long ptr
		io_getevents: hex long long ptr timespec
		perf_event_open: ptr int int int hex = fd
		bpf: int ptr uint
		setns: fd hex32
		unshare: cloneflags
		futex: ptr futexop int *futextime ptr hex32
		nanosleep: *timeleft ptr
		clock_nanosleep: clock timerflags *timeleft ptr
		sched_yield getpid getppid gettid getpgrp setsid restart_syscall:
		getpgid getsid sched_getscheduler alarm: int
		setpgid getpriority: int int
		setpriority: int int int
		sched_getaffinity sched_setaffinity: int size ptr
		getitimer getrusage: int ptr
		setitimer: int ptr ptr
		getrlimit ugetrlimit: resource outrlimit
		setrlimit: resource rlimit
		prlimit64: int resource rlimit outrlimit
		uname sysinfo times set_tid_address: ptr
		set_robust_list: ptr size
		rseq: ptr uint hex32 hex32
		getrandom: ptr size hex32
		getcpu: ptr ptr ptr
		membarrier: int hex32 int
		arch_prctl: hex32 hex
		prctl: prctl hex hex hex hex
		seccomp: uint hex32 ptr
		ptrace: long int ptr ptr`,
	"stat": `
		stat lstat: *path stat
		stat64 lstat64 statfs: *path ptr
		statfs64: path size ptr
		fstat: *fd stat
		fstat64 fstatfs: *fd ptr
		newfstatat: *dirfd *path stat atflags
		fstatat64: *dirfd *path ptr atflags
		statx: *dirfd *path atflags hex32 statx`,
	"network": `
		socket: family socktype int = fd
		socketpair: family socktype int fdpair
		bind: fd sockaddr uint
		connect: *fd *sockaddr uint
		listen: fd int
		accept: *fd outsockaddr ptr = fd
		accept4: *fd outsockaddr ptr sockflags = fd
		getsockname getpeername: fd outsockaddr ptr
		shutdown: *fd shutdown
		send: *fd inbuf size msgflags = written
		recv: *fd outbuf size msgflags = read
		sendto: *fd inbuf size msgflags sockaddr uint = written
		recvfrom: *fd outbuf size msgflags outsockaddr ptr = read
		sendmsg: *fd msghdr msgflags = written
		recvmsg: *fd msghdr msgflags = read
		sendmmsg: *fd ptr uint msgflags
		recvmmsg: *fd ptr uint msgflags ptr
		setsockopt: fd level sockopt optval uint
		getsockopt: fd level sockopt outoptval ptr
		sendfile sendfile64: *fd fd ptr size = written
		socketcall: int ptr`,
	"process": `
		execve: *program argv envp
		execveat: *dirfd *program argv envp atflags
		fork vfork:
		clone: cloneflags ptr ptr ptr ptr
		clone3: cloneargs size
		exit exit_group: int = never
		wait4: int waitstatus waitflags ptr
		waitpid: int waitstatus waitflags
		waitid: int int ptr waitflags ptr
		pidfd_open: int hex32 = fd`,
	"process signal": `
		kill tkill: int signal
		tgkill: int int signal
		rt_sigqueueinfo: int signal ptr
		rt_tgsigqueueinfo: int int signal ptr
		pidfd_send_signal: fd signal ptr hex32`,
	"signal": `
		rt_sigaction: signal sigaction outsigaction size
		sigaction: signal ptr ptr
		rt_sigprocmask: sighow sigset outsigset size
		rt_sigpending: outsigset size
		rt_sigsuspend: sigset size
		rt_sigtimedwait: sigset ptr timespec size
		rt_sigreturn sigreturn pause:
		sigaltstack: ptr ptr
		signalfd: int sigset size = fd
		signalfd4: int sigset size fdflags = fd`,
	"memory": `
		brk: ptr = address
		mmap mmap2: ptr size prot mapflags *fd hex = address
		munmap mlock munlock: ptr size
		mprotect: ptr size prot
		pkey_mprotect: ptr size prot int
		mremap: ptr size size remapflags ptr = address
		madvise: ptr size advice
		process_madvise: fd ptr size advice hex32
		msync mlock2 mseal: ptr size hex32
		mlockall: hex32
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
		shmget: hex32 size mode
		shmctl msgctl: int int ptr
		semget: hex32 int mode
		semop: int ptr size
		semtimedop: int ptr size timespec
		semctl: int int int hex
		msgget: hex32 mode
		msgsnd: int ptr size hex32
		msgrcv: int ptr size long hex32
		ipc: uint hex hex hex hex hex`,
	"creds": `
		getuid geteuid getgid getegid getuid32 geteuid32 getgid32 getegid32:
		setuid setgid setfsuid setfsgid: int
		setreuid setregid: int int
		setresuid setresgid: int int int
		getresuid getresgid: ptr ptr ptr
		getgroups setgroups: int ptr
		capget capset: ptr ptr`,
	"clock": `
		clock_gettime clock_getres: clock outtimespec
		clock_settime: clock timespec
		clock_adjtime: clock ptr
		gettimeofday settimeofday: ptr ptr
		time adjtimex: ptr`,
}
