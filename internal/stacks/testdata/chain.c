// Calls getppid, which marks the moments to sample, through each kind of frame.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
volatile int sink;

static inline __attribute__((always_inline)) void inlined(void) {
	sink += getppid(); // line:inlined
}

KEEP void inner(void) {
	inlined(); // line:inner
	sink++;
}

KEEP void outer(int n) {
	volatile char *grown = alloca(n);
	grown[0] = 1;
	inner(); // line:outer
	sink += grown[0];
}

KEEP void realigned(int n) {
	volatile char wide[64] __attribute__((aligned(64)));
	volatile char *grown = alloca(n);
	wide[0] = grown[0] = 1;
	inner();
	sink += wide[0];
}

KEEP void handler(int number) {
	inner();
	sink += number;
}

KEEP void interrupted(void) {
	raise(SIGUSR1); // line:raise
	sink++;
}

KEEP void *thread(void *arg) {
	inner();
	return arg;
}

KEEP int compare(const void *a, const void *b) {
	inner();
	return *(const int *)a - *(const int *)b;
}

KEEP void recurse(int depth) {
	if (depth > 1)
		recurse(depth - 1);
	else
		inner();
	sink++;
}

KEEP void printer(void) {
	printf("%d\n", sink); // line:printf
	sink++;
}

KEEP void clocked(void) {
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now); // the vDSO passes this clock on to the kernel
	sink++;
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
	int pair[2] = {2, 1};
	pthread_t id;
	if (!strcmp(mode, "plain"))
		outer(argc * 100); // line:main
	if (!strcmp(mode, "realigned"))
		realigned(argc * 100);
	if (!strcmp(mode, "signal") && signal(SIGUSR1, handler) != SIG_ERR)
		interrupted();
	if (!strcmp(mode, "thread") && !pthread_create(&id, NULL, thread, NULL))
		pthread_join(id, NULL);
	if (!strcmp(mode, "callback"))
		qsort(pair, 2, sizeof *pair, compare);
	if (!strcmp(mode, "deep"))
		recurse(1000);
	if (!strcmp(mode, "printf") && !setvbuf(stdout, NULL, _IONBF, 0))
		printer();
	if (!strcmp(mode, "vdso"))
		clocked();
	return 0;
}
