// Stages one kind of wait, named by the first argument, and stays in it until killed.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <malloc.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) ({ long r_ = (long)(call); if (r_ < 0) { perror(#call); exit(1); } r_; })
#define THREAD(name) static void *name(__attribute__((unused)) void *arg)

static char byte, plenty[1 << 16];
static pthread_barrier_t both;
static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t settings = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

static void nap(void) { for (;;) sleep(3600); }
static void receive(int fd) { MUST(read(fd, &byte, 1)); }
static void flood(int fd) { for (;;) MUST(write(fd, plenty, sizeof plenty)); }
static void ignore(int signal) { (void)signal; }

// Returns 0 in a child of that name.
static pid_t child(const char *name) {
	pid_t pid = MUST(fork());
	if (pid == 0) prctl(PR_SET_NAME, name);
	return pid;
}

static pthread_t spawn(const char *name, void *(*run)(void *), void *arg) {
	// A thread inherits its name. pthread_setname_np would need a /proc of our own PID namespace.
	pthread_t thread;
	char own[16];
	prctl(PR_GET_NAME, own);
	prctl(PR_SET_NAME, name);
	MUST(-pthread_create(&thread, NULL, run, arg));
	prctl(PR_SET_NAME, own);
	return thread;
}

// Locks and threads.

THREAD(idle) {
	static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&queue);
	for (;;) pthread_cond_wait(&work, &queue);
	return NULL;
}

THREAD(hold_and_nap) {
	pthread_mutex_lock(&accounts);
	pthread_rwlock_wrlock(&settings);
	flockfile(stdout);
	pthread_barrier_wait(&both);
	nap();
	return NULL;
}

THREAD(hold_and_exit) {
	pthread_mutex_lock(&accounts);
	return NULL;
}

THREAD(lock_forward) {
	pthread_mutex_lock(&accounts);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&ledger); // forward waits here
	return NULL;
}

THREAD(lock_backward) {
	struct timespec far = {time(NULL) + 3600, 0};
	pthread_mutex_lock(&ledger);
	pthread_barrier_wait(&both);
	arg ? pthread_mutex_timedlock(&accounts, &far) : pthread_mutex_lock(&accounts);
	return NULL;
}

THREAD(contend) {
	for (;;) {
		pthread_mutex_lock(&accounts);
		pthread_mutex_lock(&ledger);
		usleep(100);
		pthread_mutex_unlock(&ledger);
		pthread_mutex_unlock(&accounts);
	}
	return NULL;
}

static void after_holder(void) { spawn("holder", hold_and_nap, NULL); pthread_barrier_wait(&both); }
static void mutex(void) { after_holder(); pthread_mutex_lock(&accounts); }
static void rwlock(void) { after_holder(); pthread_rwlock_rdlock(&settings); }
static void rwlock_write(void) { after_holder(); pthread_rwlock_wrlock(&settings); }
static void stdio(void) { after_holder(); puts("never"); }
static void orphaned(void) { pthread_join(spawn("holder", hold_and_exit, NULL), NULL); pthread_mutex_lock(&accounts); }
static void relock(void) { pthread_mutex_lock(&accounts); pthread_mutex_lock(&accounts); }
static void forked(void) { after_holder(); if (!child("forked")) pthread_mutex_lock(&accounts); wait(NULL); }
static void contended(void) { for (int i = 0; i < 3; i++) spawn("worker", contend, NULL); pause(); }
static void unwoken(void) { pthread_join(spawn("worker", idle, NULL), NULL); }

static void special_mutex(int (*set)(pthread_mutexattr_t *, int), int value) {
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	set(&attributes, value);
	pthread_mutex_init(&accounts, &attributes);
	mutex();
}

static void robust(void) { special_mutex(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST); }
static void inheriting(void) { special_mutex(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT); }

static void shared_mutex(void) {
	pthread_mutex_t *lock = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;
	int held[2];
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(lock, &attributes);
	MUST(pipe(held));
	if (!child("holder")) { pthread_mutex_lock(lock); close(held[1]); nap(); }
	close(held[1]);
	receive(held[0]);
	pthread_mutex_lock(lock);
}

static void opposite_orders(void *timed) {
	for (int i = 0; i < 3; i++) spawn("idler", idle, NULL);
	pthread_t forward = spawn("forward", lock_forward, NULL);
	spawn("backward", lock_backward, timed);
	pthread_join(forward, NULL);
}

static void deadlock(void) { opposite_orders(NULL); }
static void timed_cycle(void) { opposite_orders(&byte); }

static void lock_in_handler(int signal) { (void)signal; pthread_mutex_lock(&accounts); byte++; }

static void handler_mutex(void) {
	signal(SIGUSR1, lock_in_handler);
	pthread_mutex_lock(&accounts);
	raise(SIGUSR1);
}

static void *volatile allocated;
static void allocate_in_handler(int signal) { (void)signal; allocated = malloc(5000); }

// malloc reads a freed chunk with its lock held. Making that chunk unreadable brings the signal just then.
static void handler_malloc(void) {
	spawn("idler", idle, NULL); // a lone thread takes no lock
	signal(SIGSEGV, allocate_in_handler);
	allocated = malloc(20000);
	void *chunk = allocated = malloc(20000);
	unsigned long page = (unsigned long)chunk & ~4095UL;
	allocated = malloc(20000);
	free(chunk);
	MUST(mprotect((void *)page, 4096, PROT_NONE));
	allocated = malloc(30000);
}

// Files and pipes.

static int open_file(const char *path) { return MUST(open(path, O_RDWR | O_CREAT, 0600)); }

static void lock_byte(int fd, int command, off_t at) {
	MUST(fcntl(fd, command, &(struct flock){.l_type = F_WRLCK, .l_start = at, .l_len = 1}));
}

static void take_flock(void) { MUST(flock(open_file("app.db"), LOCK_EX)); }
static void take_posix(void) { lock_byte(open_file("app.db"), F_SETLKW, 7); }
static void take_other_byte(void) { lock_byte(open_file("app.db"), F_SETLKW, 8); }
static void take_ofd(void) { lock_byte(open_file("app.db"), F_OFD_SETLKW, 7); }

// Takes the lock and leaves it to an heir, as `flock 9` leaves one to its shell.
static void take_and_bequeath(void) { take_flock(); if (child("heir")) _exit(0); }

// Returns once a sleeping child has done take.
static void held_by(const char *name, void (*take)(void)) {
	int held[2];
	MUST(pipe(held));
	if (!child(name)) { take(); close(held[1]); nap(); }
	close(held[1]);
	receive(held[0]);
}

static void flocked(void) { held_by("holder", take_flock); take_flock(); }
static void inherited(void) { held_by("taker", take_and_bequeath); wait(NULL); take_flock(); }
static void posix(void) { held_by("bystander", take_other_byte); held_by("holder", take_posix); take_posix(); }
static void ofd(void) { held_by("holder", take_ofd); take_ofd(); }

static void polling(void) {
	held_by("holder", take_flock);
	for (int fd = open_file("app.db"); flock(fd, LOCK_EX | LOCK_NB) < 0;) usleep(50000);
}

static void flock_cycle(void) {
	int held[2];
	MUST(pipe(held));
	take_flock();
	if (!child("rival")) {
		closefrom(held[1] + 1);
		MUST(flock(open_file("other.db"), LOCK_EX));
		close(held[1]);
		take_flock();
	}
	close(held[1]);
	receive(held[0]);
	MUST(flock(open_file("other.db"), LOCK_EX));
}

// Returns our end of a pipe whose other end a sleeping child has.
static int pipe_to(const char *name, int ours) {
	int ends[2];
	MUST(pipe(ends));
	if (!child(name)) { close(ends[ours]); nap(); }
	close(ends[!ours]);
	return ends[ours];
}

static void pipe_read(void) { receive(pipe_to("writer", 0)); }
static void pipe_write(void) { flood(pipe_to("reader", 1)); }
THREAD(survivor) { pipe_read(); return NULL; }
static void leaderless(void) { spawn("survivor", survivor, NULL); syscall(SYS_exit, 0); }
static void fifo_open(void) { MUST(mkfifo("queue", 0600)); open("queue", O_RDONLY); }

static void selecting(void) {
	fd_set set;
	FD_ZERO(&set);
	int fd = pipe_to("writer", 0);
	FD_SET(fd, &set);
	select(fd + 1, &set, NULL, NULL, NULL);
}

// Waits for a child before reading its output, of which there is too much.
static void undrained(void) {
	int ends[2];
	MUST(pipe(ends));
	if (!child("chatty")) { close(ends[0]); flood(ends[1]); }
	close(ends[1]);
	wait(NULL);
}

// Sockets.

static struct sockaddr_storage address;
static socklen_t address_size = sizeof address;

static int bound(int family, int type) {
	int fd = MUST(socket(family, type, 0));
	struct sockaddr_in in = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_un un = {AF_UNIX, "app.sock"};
	MUST(family == AF_UNIX ? bind(fd, (void *)&un, sizeof un) : bind(fd, (void *)&in, sizeof in));
	MUST(getsockname(fd, (void *)&address, &address_size));
	if (type == SOCK_STREAM) MUST(listen(fd, 1));
	return fd;
}

static int dial(int type) {
	int fd = MUST(socket(address.ss_family, type, 0));
	MUST(connect(fd, (void *)&address, address_size));
	return fd;
}

// Starts a server that reads one request and then does then, or that never accepts if then is NULL.
static void serve(int family, void (*then)(void)) {
	int listener = bound(family, SOCK_STREAM);
	if (!child("server")) {
		if (then) { receive(MUST(accept(listener, NULL, NULL))); then(); }
		nap();
	}
	close(listener);
}

static int request(int type) { int fd = dial(type); MUST(write(fd, "?", 1)); return fd; }

static void chain(int family) { held_by("holder", take_flock); serve(family, take_flock); receive(request(SOCK_STREAM)); }
static void tcp_chain(void) { chain(AF_INET); }
static void unix_chain(void) { chain(AF_UNIX); }
static void tcp_write(void) { serve(AF_INET, nap); flood(dial(SOCK_STREAM)); }
static void unix_unaccepted(void) { serve(AF_UNIX, NULL); receive(request(SOCK_STREAM)); }
static void unix_backlog(void) { serve(AF_UNIX, NULL); for (;;) dial(SOCK_STREAM); }
static void tcp_backlog(void) { serve(AF_INET, NULL); for (;;) dial(SOCK_STREAM); }

static void tcp_poll(void) {
	serve(AF_INET, nap);
	struct pollfd set[] = {{MUST(eventfd(0, 0)), POLLIN}, {request(SOCK_STREAM), POLLIN}};
	poll(set, 2, 3600 * 1000);
}

static void udp(void) {
	int fd = bound(AF_INET, SOCK_DGRAM);
	if (!child("server")) nap();
	close(fd);
	receive(request(SOCK_DGRAM));
}

static void pool(void) {
	for (int i = 0; i < 4; i++) spawn("idler", idle, NULL);
	accept(bound(AF_INET, SOCK_STREAM), NULL, NULL);
}

// Aborts if its wait is disturbed, as by a tracer that attaches.
static void event_loop(void) {
	int set = MUST(epoll_create1(0));
	int members[] = {bound(AF_INET, SOCK_STREAM), MUST(eventfd(0, 0)), pipe_to("writer", 0)};
	struct epoll_event event = {EPOLLIN};
	for (int i = 0; i < 3; i++) MUST(epoll_ctl(set, EPOLL_CTL_ADD, members[i], &event));
	epoll_wait(set, &event, 1, -1);
	abort();
}

static void isolated(void) {
	MUST(unshare(CLONE_NEWNET));
	int fd = MUST(socket(AF_INET, SOCK_DGRAM, 0));
	MUST(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}));
	close(fd);
	const char *user = getenv("BECOME");
	if (user) { MUST(setgid(atoi(user))); MUST(setuid(atoi(user))); prctl(PR_SET_DUMPABLE, 1); }
	tcp_chain();
}

// Each thread has a descriptor 3 of its own.
THREAD(read_own_pipe) {
	int ends[2];
	MUST(unshare(CLONE_FILES));
	close(3);
	MUST(pipe(ends));
	if (!child("writer")) nap();
	close(ends[1]);
	receive(ends[0]);
	return NULL;
}

static void own_table(void) { MUST(dup2(MUST(open("/dev/null", O_RDONLY)), 3)); spawn("own", read_own_pipe, NULL); nap(); }

// The first files of two new tmpfs mounts have one inode number. It holds one open, and a child locks the other.
static void namesake(void) {
	struct stat ours, theirs;
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mkdir("a", 0700)); MUST(mount("a", "a", "tmpfs", 0, NULL));
	MUST(mkdir("b", 0700)); MUST(mount("b", "b", "tmpfs", 0, NULL));
	int locked = MUST(creat("b/db", 0600));
	MUST(fstat(locked, &theirs));
	if (!child("holder")) { MUST(flock(locked, LOCK_EX)); prctl(PR_SET_NAME, "locked"); nap(); }
	close(locked);
	MUST(fstat(MUST(creat("a/db", 0600)), &ours));
	if (ours.st_ino == theirs.st_ino) nap();
}

// glibc 2.43 joins by sleeping on a word that holds 2, and not on the thread's id.
static void join_on(int *state) { for (*state = 2;;) syscall(SYS_futex, state, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 2, 0, 0, -1); }
static __thread int join_state; // which lies beside the thread's control block
static int *volatile joined_state;
THREAD(want_accounts) { joined_state = &join_state; pthread_barrier_wait(&both); pthread_mutex_lock(&accounts); return NULL; }
static void start_joined(void) { pthread_mutex_lock(&accounts); spawn("joined", want_accounts, NULL); pthread_barrier_wait(&both); }
static void join_new(void) { start_joined(); join_on(joined_state); }
static void join_elsewhere(void) { static int state; start_joined(); join_on(&state); }

// Task states.

static void spin(void) { for (;;) __asm__ volatile(""); } // spins here
static void spin_in_kernel(void) { for (int fd = MUST(open("/dev/urandom", O_RDONLY));;) MUST(read(fd, plenty, sizeof plenty)); }
static void parent(void) { if (!child("other")) pause(); pid_t pid = child("awaited"); if (!pid) nap(); waitpid(pid, NULL, 0); }
static void unreaped(void) { if (!child("dead")) _exit(0); nap(); }
static void debugger(void) { if (!child("debuggee")) { ptrace(PTRACE_TRACEME, 0, 0, 0); raise(SIGUSR1); } nap(); }
static void hostile_name(void) { prctl(PR_SET_NAME, "a) \033[2J\nb"); nap(); }

static void vforked(void) {
	signal(SIGUSR1, ignore);
	if (vfork() == 0) { prctl(PR_SET_NAME, "lingering"); kill(getppid(), SIGUSR1); nap(); }
}

#define SCENE(name) {#name, name}
static const struct { const char *name; void (*run)(void); } scenes[] = {
	SCENE(nap), SCENE(mutex), SCENE(rwlock), SCENE(stdio), SCENE(orphaned), SCENE(relock), SCENE(forked),
	SCENE(contended), SCENE(unwoken), SCENE(leaderless), SCENE(robust), SCENE(inheriting), SCENE(shared_mutex),
	SCENE(deadlock), SCENE(timed_cycle), SCENE(handler_mutex), SCENE(handler_malloc), SCENE(flocked),
	SCENE(inherited), SCENE(posix), SCENE(ofd), SCENE(flock_cycle), SCENE(pipe_read), SCENE(pipe_write),
	SCENE(fifo_open), SCENE(selecting), SCENE(undrained), SCENE(tcp_chain), SCENE(unix_chain), SCENE(tcp_write),
	SCENE(unix_unaccepted), SCENE(unix_backlog), SCENE(tcp_backlog), SCENE(tcp_poll), SCENE(udp), SCENE(pool),
	SCENE(event_loop), SCENE(isolated), SCENE(spin), SCENE(spin_in_kernel), SCENE(parent), SCENE(unreaped),
	SCENE(debugger), SCENE(hostile_name), SCENE(vforked), SCENE(polling), SCENE(rwlock_write),
	SCENE(own_table), SCENE(namesake), SCENE(join_new), SCENE(join_elsewhere),
};

int main(int argc, char **argv) {
	// Yama would hide our calls from a ringtoll that is no ancestor.
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	pthread_barrier_init(&both, NULL, 2);
	for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++)
		if (strcmp(argv[1], scenes[i].name) == 0) scenes[i].run();
	fprintf(stderr, "the scene ended\n");
	return 1;
}
