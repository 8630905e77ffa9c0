// What the C fixtures share. Each holds several cases, and its first argument picks one.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REPEAT(n) for (long i = 0; i < (n); i++)
#define MUST(ok) ((ok) ? (void)0 : fail(#ok, __LINE__))
// KEEP makes a function a frame of its own: not inlined, cloned or merged with its twin.
#define KEEP __attribute__((noipa))

// The status of a case that this kernel cannot run.
enum { UNSUPPORTED = 77 };

static char **args;

static inline void fail(const char *what, int line) {
	fprintf(stderr, "line %d: %s failed: %s\n", line, what, strerror(errno));
	_exit(99);
}

// mark makes n calls of getppid, which nothing else in a fixture makes.
static inline void mark(long n) { REPEAT(n) syscall(SYS_getppid); }

static inline void say(const char *line) { MUST(dprintf(1, "%s\n", line) > 0); }

// await_test returns once the test has written a byte to stdin, or closed it.
static inline void await_test(void) {
	char byte;
	MUST(read(0, &byte, 1) >= 0);
}

static inline pthread_t spawn(void *(*run)(void *), void *arg) {
	pthread_t thread;
	MUST(pthread_create(&thread, NULL, run, arg) == 0);
	return thread;
}

static inline void reap(pid_t pid) {
	int status;
	MUST(waitpid(pid, &status, __WALL) == pid && status == 0);
}

static inline void handle(int signal, void (*handler)(int), int flags) {
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
	MUST(sigaction(signal, &action, NULL) == 0);
}

// await_asleep returns once a task is blocked in a syscall. It calls no read, which tests count.
static inline void await_asleep(pid_t tid) {
	char path[64], stat[512];
	snprintf(path, sizeof path, "/proc/%d/stat", tid);
	int fd = open(path, O_RDONLY);
	for (;; usleep(200)) {
		ssize_t n = pread(fd, stat, sizeof stat - 1, 0);
		MUST(n > 0);
		stat[n] = 0;
		if (strrchr(stat, ')')[2] == 'S')
			break;
	}
	close(fd);
}

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(name) {#name, name}
#define MAIN(...)                                                  \
	int main(int argc, char **argv) {                          \
		static const struct test_case cases[] = {__VA_ARGS__}; \
		args = argv;                                       \
		REPEAT((long)(sizeof cases / sizeof *cases))       \
		if (argc > 1 && !strcmp(argv[1], cases[i].name)) { \
			cases[i].run();                            \
			return 0;                                  \
		}                                                  \
		fail("finding the case", __LINE__);                \
	}
