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
#include <sys/mman.h>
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

static void process(void) {
	int status;
	sigset_t set = {{1 << (SIGUSR2 - 1) | 1 << (SIGTERM - 1)}};
	CALL(rt_sigprocmask, SIG_BLOCK, &set, NULL, 8);
	char *page = (char *)CALL(mmap, NULL, 4096L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	CALL(madvise, page, 4096L, MADV_DONTNEED);
	CALL(execve, "/no/such", NULL, NULL);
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
	CASE(traps);
	CASE(slow);
	CASE(flood, atol(argv[3]));
	CASE(stuck);
	CALL(gettid);
	return 7;
}
