// Each program here shows one finding. With the argument "fixed" it does the same work as the
// finding advises. The line that the finding should name is marked "blamed".
#define _GNU_SOURCE
#include <arpa/inet.h>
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
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition)                                                                            \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			perror(#condition);                                                        \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

static inline int is_fixed(int argc, char **argv) { return argc > 1 && strcmp(argv[1], "fixed") == 0; }

// scratch_file returns a file in the current directory that is gone once the program is.
static inline int scratch_file(const char *name, size_t size) {
	static char block[1 << 16];
	int fd = open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
	MUST(fd >= 0 && unlink(name) == 0);
	for (size_t at = 0; at < size; at += sizeof block)
		MUST(pwrite(fd, block, sizeof block, at) == sizeof block);
	return fd;
}

// bound_socket returns a socket on a free port of the loopback interface.
static inline int bound_socket(int type, struct sockaddr_in *address) {
	socklen_t size = sizeof *address;
	*address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, type, 0);
	MUST(fd >= 0 && bind(fd, (void *)address, size) == 0 && getsockname(fd, (void *)address, &size) == 0);
	return fd;
}

// timer_in returns a descriptor that becomes readable after some milliseconds.
static inline int timer_in(long ms) {
	int fd = timerfd_create(CLOCK_MONOTONIC, 0);
	struct itimerspec when = {.it_value = {ms / 1000, ms % 1000 * 1000000}};
	MUST(fd >= 0 && timerfd_settime(fd, 0, &when, NULL) == 0);
	return fd;
}

// pin moves the calling thread to the nth of the CPUs in allowed, or to the last if there are fewer.
static inline void pin(const cpu_set_t *allowed, int nth) {
	cpu_set_t one;
	for (int cpu = 0; cpu < CPU_SETSIZE && nth >= 0; cpu++)
		if (CPU_ISSET(cpu, allowed)) {
			CPU_ZERO(&one);
			CPU_SET(cpu, &one);
			nth--;
		}
	MUST(sched_setaffinity(0, sizeof one, &one) == 0);
}

// compute stays in user space for about a nanosecond a step.
static inline void compute(long steps) {
	for (unsigned long state = 1; steps > 0; steps--) {
		state = state * 6364136223846793005ul + 1;
		__asm__ volatile("" : "+r"(state));
	}
}
