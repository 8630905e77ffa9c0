// Known numbers of syscalls, signals and faults.
#include "fixture.h"
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stddef.h>
#include <sys/epoll.h>

static void *worker(void *arg) {
	long n = (long)arg;
	char name[16];
	snprintf(name, sizeof name, "worker%ld", n);
	prctl(PR_SET_NAME, name);
	mark(100 + n);
	REPEAT(10 + n) MUST(fchdir(-1) < 0);
	return NULL;
}

static void family(void) {
	pid_t children[8];
	for (long child = 0; child < 8; child++) {
		if ((children[child] = fork()) == 0) {
			pthread_t threads[4];
			REPEAT(4) threads[i] = spawn(worker, (void *)(child * 4 + i));
			REPEAT(4) pthread_join(threads[i], NULL);
			_exit(0);
		}
	}
	REPEAT(8) reap(children[i]);
}

static _Atomic int handled;
static void count(int signal) { handled++; }

static void signals(void) {
	handle(SIGUSR1, count, 0);
	REPEAT(100) kill(getpid(), SIGUSR1);
	MUST(handled == 100);
}

// sigsuspend fails with EINTR, so rt_sigreturn restores that result.
static void suspended(void) {
	sigset_t usr1, none;
	sigemptyset(&none), sigemptyset(&usr1), sigaddset(&usr1, SIGUSR1);
	handle(SIGUSR1, count, 0);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	REPEAT(10) {
		raise(SIGUSR1);
		MUST(sigsuspend(&none) < 0 && errno == EINTR);
	}
}

static void filter_getppid(unsigned action) {
	struct sock_filter code[] = {
	    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
	    BPF_STMT(BPF_RET | BPF_K, action),
	    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof code / sizeof *code, code};
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void refused(void) {
	filter_getppid(SECCOMP_RET_ERRNO | EPERM);
	mark(50);
}

static void trapped(void) {
	handle(SIGSYS, count, 0);
	filter_getppid(SECCOMP_RET_TRAP);
	mark(20);
	MUST(handled == 20);
}

static void unknown(void) { REPEAT(10) MUST(syscall(9999) < 0 && errno == ENOSYS); }

static int wire[2];

static void *interrupt_thrice(void *arg) {
	REPEAT(3) {
		await_asleep(getpid());
		syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1);
		while (handled == i)
			usleep(200);
	}
	await_asleep(getpid());
	MUST(write(wire[1], "x", 1) == 1);
	return NULL;
}

// The loader has already called read, so this case and the next use readv.
static void read_wire(void) {
	char byte;
	struct iovec into = {&byte, 1};
	MUST(syscall(SYS_readv, wire[0], &into, 1) == 1);
}

static void restarted(void) {
	MUST(pipe(wire) == 0);
	handle(SIGUSR1, count, SA_RESTART);
	spawn(interrupt_thrice, NULL);
	read_wire();
}

static void *send_ignored(void *arg) {
	REPEAT(4) {
		await_asleep(getpid());
		syscall(SYS_tgkill, getpid(), getpid(), i % 2 ? SIGUSR2 : SIGWINCH);
	}
	await_asleep(getpid());
	MUST(write(wire[1], "x", 1) == 1);
	return NULL;
}

static void ignored(void) {
	MUST(pipe(wire) == 0);
	handle(SIGUSR2, SIG_IGN, 0);
	spawn(send_ignored, NULL);
	read_wire();
}

static void ignored_in_epoll(void) {
	struct epoll_event event = {.events = EPOLLIN};
	int epoll = epoll_create1(0);
	MUST(pipe(wire) == 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, wire[0], &event) == 0);
	handle(SIGUSR2, SIG_IGN, 0);
	spawn(send_ignored, NULL);
	MUST(epoll_pwait(epoll, &event, 1, -1, NULL) == 1);
}

static void ring(void) {
	struct io_uring_params params = {0};
	int zero = open("/dev/zero", O_RDONLY), fd = syscall(SYS_io_uring_setup, 128, &params);
	if (fd < 0)
		exit(UNSUPPORTED);
	char *rings = mmap(NULL, params.cq_off.cqes + params.cq_entries * sizeof(struct io_uring_cqe),
			   PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries = mmap(NULL, 128 * sizeof *entries, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	MUST(rings != MAP_FAILED && entries != MAP_FAILED);
	_Atomic unsigned *tail = (void *)(rings + params.sq_off.tail);
	unsigned *order = (void *)(rings + params.sq_off.array);
	static char byte;
	for (int batch = 0; batch < 10; batch++) {
		REPEAT(100) {
			entries[i] = (struct io_uring_sqe){.opcode = IORING_OP_READ, .fd = zero, .addr = (long)&byte, .len = 1};
			order[*tail % 128] = i;
			++*tail;
		}
		MUST(syscall(SYS_io_uring_enter, fd, 100, 100, IORING_ENTER_GETEVENTS, NULL, 0) == 100);
		*(_Atomic unsigned *)(rings + params.cq_off.head) += 100;
	}
}

static sigjmp_buf escape;
static void leave(int signal) { siglongjmp(escape, 1); }

static void segfaults(void) {
	handle(SIGSEGV, leave, 0);
	for (volatile int n = 0; n < 5; n++)
		if (!sigsetjmp(escape, 1))
			*(volatile int *)(args[2]) = 1; // bad store
}

static void traps(void) {
	handle(SIGTRAP, count, 0);
	REPEAT(5) raise(SIGTRAP);
	MUST(handled == 5);
}

static void vdso(void) {
	struct timespec now;
	REPEAT(30) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now); // CPU clock
}

// Each of 2,000 pages faults once. The program then prints what the kernel has counted for it.
static void faults(void) {
	long page = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, 2000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)memory, 2000 * page, MADV_NOHUGEPAGE);
	REPEAT(2000) {
		memory[i * page] = 1; // first touch
		mark(1);
	}
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld\n", usage.ru_minflt + usage.ru_majflt);
}

#ifdef __x86_64__
// A 64-bit program can enter by the 32-bit gate, where 20 is getpid and not writev.
static void both_gates(void) {
	REPEAT(7) {
		long result = 20;
		__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
		mark(1);
	}
}
#else
static void both_gates(void) { exit(UNSUPPORTED); }
#endif

MAIN(CASE(family), CASE(signals), CASE(suspended), CASE(refused), CASE(trapped), CASE(unknown), CASE(restarted),
     CASE(ignored), CASE(ignored_in_epoll), CASE(ring), CASE(segfaults), CASE(traps), CASE(vdso),
     CASE(faults), CASE(both_gates))
