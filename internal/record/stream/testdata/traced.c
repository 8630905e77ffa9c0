// Makes known calls. The first argument picks the case, and the second is a directory to work in.
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Raw calls are the same on each architecture and libc, and their results need no looking at.
#define CALL(name, ...) syscall(SYS_##name, ##__VA_ARGS__)

static char buffer[600];

static void files(void) {
	struct stat info;
	int ends[2];
	CALL(openat, AT_FDCWD, "missing.conf", O_RDONLY | O_CLOEXEC);
	int fd = CALL(openat, AT_FDCWD, "a \"b\"\n\033[31m\xff", O_RDWR | O_CREAT, 0600);
	CALL(close, fd);
	fd = CALL(openat, AT_FDCWD, "app.conf", O_RDWR | O_CREAT | O_TRUNC, 0600);
	CALL(write, fd, "secret=1\n", 9);
	CALL(writev, fd, (struct iovec[]){{"ab", 2}, {"cd", 2}}, 2);
	CALL(pread64, fd, buffer, 100, 7L);
	CALL(fstat, fd, &info);
	CALL(newfstatat, fd, "", &info, AT_EMPTY_PATH);
	CALL(dup3, fd, 11, O_CLOEXEC);
	CALL(symlinkat, "app.conf", AT_FDCWD, "link");
	CALL(readlinkat, AT_FDCWD, "link", buffer, 100);
	CALL(openat, AT_FDCWD, 8L, O_RDONLY);
	CALL(faccessat, AT_FDCWD, memset(buffer, 'x', 200), R_OK | X_OK);
	CALL(pipe2, ends, O_NONBLOCK);
	CALL(ppoll, (struct pollfd[]){{ends[0], POLLIN}}, 1, &(struct timespec){0, 1500000}, NULL, 8);
	CALL(close, 99);
}

static void network(void) {
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof address;
	int server = CALL(socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), client = CALL(socket, AF_INET, SOCK_STREAM, 0);
	CALL(bind, server, &address, size);
	CALL(listen, server, 1);
	CALL(getsockname, server, &address, &size);
	CALL(setsockopt, client, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	CALL(connect, client, &address, size);
	int accepted = CALL(accept4, server, &address, &size, SOCK_CLOEXEC);
	CALL(sendto, client, "ping", 4, MSG_NOSIGNAL, NULL, 0);
	CALL(recvmsg, accepted, &(struct msghdr){.msg_iov = &(struct iovec){buffer, 100}, .msg_iovlen = 1}, MSG_PEEK);
	int local = CALL(socket, AF_UNIX, SOCK_STREAM, 0);
	CALL(connect, local, &(struct sockaddr_un){AF_UNIX, "no.sock"}, sizeof(struct sockaddr_un));
}

static void ignore(int signal) {}

// What calls return.
static void results(void) {
	int ends[2], number = 0;
	CALL(socketpair, AF_UNIX, SOCK_STREAM, 0, ends);
	int poller = CALL(epoll_create1, EPOLL_CLOEXEC);
	struct epoll_event events[4] = {{EPOLLOUT | EPOLLET, {.u64 = 42}}, {EPOLLIN}};
	CALL(epoll_ctl, poller, EPOLL_CTL_ADD, ends[0], events);
	CALL(epoll_pwait, poller, events, 4, 0, NULL, 8);
	CALL(epoll_ctl, poller, EPOLL_CTL_DEL, ends[0], events);
	CALL(close, poller);

	union {
		struct cmsghdr head;
		int words[6];
	} control = {.head = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	control.words[4] = ends[1];
	struct msghdr message = {.msg_iov = (struct iovec[]){{"ab", 2}, {"cde", 3}}, 2, &control, sizeof control};
	CALL(sendmsg, ends[0], &message, 0);
	fd_set readable = {{1 << ends[0] | 1 << ends[1]}};
	CALL(pselect6, ends[1] + 1, &readable, NULL, NULL, &(struct timespec){2}, NULL);
	CALL(ioctl, ends[1], FIONREAD, &number);
	message.msg_iov = (struct iovec[]){{buffer, 1}, {buffer + 1, 100}};
	CALL(recvmsg, ends[1], &message, 0);
	CALL(sendmmsg, ends[0], (struct mmsghdr[]){{{.msg_iov = &(struct iovec){"one", 3}, 1}}, {{.msg_iov = &(struct iovec){"four", 4}, 1}}}, 2, 0);
	CALL(setsockopt, ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 500000}, sizeof(struct timeval));

	int fd = CALL(openat, AT_FDCWD, "lock", O_RDWR | O_CREAT, 0600);
	struct flock lock = {F_WRLCK, SEEK_SET, 10, 20};
	CALL(fcntl, fd, F_SETLK, &lock);
	CALL(fcntl, fd, F_GETLK, &lock);
	CALL(fcntl, fd, F_DUPFD_CLOEXEC, 20);
	CALL(fcntl, 20, F_GETFD);
	CALL(utimensat, fd, NULL, (struct timespec[]){{5, 250000000}, {0, UTIME_OMIT}}, 0);
	CALL(newfstatat, fd, "/dev/null", buffer, 0);
	CALL(umask, 027), CALL(umask, 077);
	CALL(setitimer, ITIMER_VIRTUAL, &(struct itimerval){{0, 0}, {90, 0}}, buffer);
	CALL(prctl, PR_GET_NAME, buffer);
	CALL(futex, &number, FUTEX_WAIT_PRIVATE, 9, &(struct timespec){3}, 77L, 78L);
	CALL(futex, &number, FUTEX_WAKE_PRIVATE, 1, &(struct timespec){3}, 77L, 78L);
	CALL(mmap, NULL, 4096L, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, fd, 0L);
	CALL(nanosleep, &(struct timespec){0, 1000}, buffer);
}

// What differs from machine to machine is printed, for the test to look for in the trace.
static void machine(void) {
	struct utsname name;
	struct statfs system;
	struct rusage usage;
	siginfo_t child;
	CALL(uname, &name), CALL(statfs, "/proc", &system), CALL(getrusage, RUSAGE_SELF, &usage);
	if (!fork())
		_exit(5);
	CALL(waitid, P_ALL, 0, &child, WEXITED, NULL);
	printf("nodename=\"%s\", release=\"%s\", machine=\"%s\"}\n", name.nodename, name.release, name.machine);
	printf("{type=PROC_SUPER_MAGIC, bsize=%ld, blocks=0,\n", (long)system.f_bsize);
	printf("maxrss=%ld, minflt=%ld\n", usage.ru_maxrss, usage.ru_minflt);
	printf("waitid(P_ALL, 0, {SIGCHLD, CLD_EXITED, pid=%d, uid=%d, status=5}, WEXITED, NULL)\n", child.si_pid, getuid());
}

// Each call has less room than it could fill, and a secret lies right behind that.
#define ROOM(bytes) (memset(buffer, 'S', sizeof buffer), size = bytes, buffer)

static void cramped(void) {
	socklen_t size;
	struct sockaddr_un address = {AF_UNIX, "a.sock"};
	int fd = CALL(socket, AF_UNIX, SOCK_DGRAM, 0);
	CALL(bind, fd, &address, 8), CALL(connect, fd, &address, 8);
	CALL(getsockname, fd, ROOM(4), &size);
	CALL(getpeername, fd, ROOM(0), &size);
	CALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, ROOM(2), &size);
	CALL(write, fd, "0123456789", 10);
	CALL(recvfrom, fd, ROOM(3) + 100, 4, MSG_TRUNC | MSG_PEEK, buffer, &size);
	CALL(recvmsg, fd, &(struct msghdr){ROOM(5), 5, &(struct iovec){buffer + 100, 3}, 1}, MSG_TRUNC);
	CALL(wait4, -1, ROOM(0), WNOHANG, buffer);
}

static void *own_descriptor(void *unused) {
	unshare(CLONE_FILES);
	close(3);
	CALL(fsync, open("/dev/zero", O_WRONLY));
	return NULL;
}

// Two threads each have a descriptor 3 of their own.
static void tables(void) {
	pthread_t thread;
	CALL(fsync, open("/dev/null", O_WRONLY));
	pthread_create(&thread, NULL, own_descriptor, NULL);
	pthread_join(thread, NULL);
	CALL(fsync, 3);
}

static void *sleep_on(void *unused) { return pause(), NULL; }

// One child crashes, and one with several threads is terminated.
static void deaths(void) {
	int ready[2];
	pthread_t thread;
	setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}); // 1 also keeps a core from a pipe
	if (!fork())
		*(volatile int *)16 = 1;
	wait(NULL);
	CALL(pipe2, ready, 0);
	pid_t child = fork();
	if (!child) {
		for (int i = 0; i < 3; i++)
			pthread_create(&thread, NULL, sleep_on, NULL);
		CALL(write, ready[1], "", 1);
		pause();
	}
	CALL(read, ready[0], buffer, 1);
	kill(child, SIGTERM);
	wait(NULL);
	printf("pid=%d, uid=%d", getpid(), getuid());
}

static void process(void) {
	int status;
	sigset_t set = {{1 << (SIGUSR2 - 1) | 1 << (SIGTERM - 1)}};
	CALL(rt_sigprocmask, SIG_BLOCK, &set, NULL, 8);
	char *page = (char *)CALL(mmap, NULL, 4096L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	CALL(madvise, page, 4096L, MADV_DONTNEED);
	// The kernel reads no argument of a missing program, and eBPF cannot read a page that is untouched.
	char *words = memcpy(buffer, "such\0-x", 8);
	CALL(execve, "/no/such", (char *[]){words, words + 4, words + 5, NULL}, NULL);
	if (CALL(clone, SIGCHLD, 0L, 0L, 0L, 0L) == 0)
		CALL(exit_group, 3);
	CALL(wait4, -1, &status, 0, NULL);
	syscall(9999, 1L, 2L, 3L, 4L, 5L, 6L);
}

static void traps(void) {
	signal(SIGUSR1, ignore), signal(SIGUSR2, ignore);
	raise(SIGUSR1), raise(SIGUSR2);
	volatile char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*page = 1;
	printf("%p", page);
}

__attribute__((noipa)) static void dawdle(void) {
	nanosleep(&(struct timespec){0, 300000000}, NULL); // the slow call
	__asm__ volatile("");
}

static void slow(void) {
	for (int i = 0; i < 2000; i++)
		CALL(getppid);
	dawdle();
}

// Each write has its number as its size, so a reader can tell which are missing.
static void flood(long n) {
	int fd = open("/dev/null", O_WRONLY);
	static char bytes[1 << 22];
	memset(bytes, 1, 4096);
	for (long i = 0; i < n; i++)
		CALL(write, fd, bytes, 4096 + i);
	puts("done");
	fflush(stdout);
}

static void stuck(void) {
	CALL(write, 1, "ready\n", 6);
	CALL(read, 0, buffer, 1);
}

int main(int argc, char **argv) {
	if (argc > 2 && chdir(argv[2]))
		return 1;
	CALL(gettid); // tests look at what lies between two of these
#define CASE(name, ...)              \
	if (!strcmp(argv[1], #name)) \
	name(__VA_ARGS__)
	CASE(files);
	CASE(network);
	CASE(process);
	CASE(results);
	CASE(machine);
	CASE(cramped);
	CASE(tables);
	CASE(deaths);
	CASE(traps);
	CASE(slow);
	CASE(flood, atol(argv[3]));
	CASE(stuck);
	CALL(gettid);
	return 7;
}
