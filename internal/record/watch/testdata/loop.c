// A busy-poll loop on a thread named "hot", which commits the sin that its first argument names
// once. Between its rounds the thread makes as many harmless calls as the second argument says.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

enum { CLEAN, PRINT, ALLOCATE, CONTEND, TOUCH, INLINE, RAISE, SLEEP, SPIN, MOVE, POPULATE, SINS };
static const char *names[] = {"clean", "printf", "malloc", "mutex", "touch", "inline", "raise", "sleep", "spin", "move", "populate"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long feed, total;
static volatile char *untouched;
static void *volatile kept;
static atomic_int contending;
static cpu_set_t other_cpu;
static int chosen;
static long calls;

static inline __attribute__((always_inline)) void folded(int now) {
	if (now == INLINE)
		total += getuid(); // sin:inline
}

static double seconds(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

KEEP static void poll_loop(int now) {
	for (int i = 0; i < 100; i++)
		total += feed;
	folded(now);
	if (now == PRINT)
		printf("tick %ld\n", total); // sin:printf
	if (now == ALLOCATE)
		kept = malloc(64 << 20); // sin:malloc
	if (now == CONTEND) {
		contending = 1;
		pthread_mutex_lock(&lock); // sin:mutex
	}
	if (now == TOUCH)
		*untouched = 1; // sin:touch
	if (now == RAISE)
		raise(SIGUSR1); // sin:raise
	if (now == SLEEP)
		usleep(200000); // sin:sleep
	if (now == SPIN)
		for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.1; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
			for (int i = 0; i < 100000; i++)
				total += feed;
	if (now == MOVE)
		sched_setaffinity(0, sizeof other_cpu, &other_cpu); // sin:move
	if (now == POPULATE)
		mlock((void *)untouched, 4096); // sin:populate
	total++;
}

// It is called as poll_loop is, from the same place, so only one return address tells them apart.
KEEP static void chores(int unused) {
	total += getppid() + unused;
}

KEEP void never_called(void) { total++; }

extern char __executable_start[], etext[];

KEEP static void prefault(void) {
	volatile char stack[1024];
	for (size_t i = 0; i < sizeof stack; i += 512)
		stack[i] = 0;
	for (volatile char *code = __executable_start; code < etext; code += 4096)
		total += *code;
	feed = contending = 0;
}

static void pin(void) {
	cpu_set_t allowed, here;
	sched_getaffinity(0, sizeof allowed, &allowed);
	int cpu = sched_getcpu();
	CPU_ZERO(&here);
	CPU_SET(cpu, &here);
	CPU_XOR(&other_cpu, &allowed, &here);
	sched_setaffinity(0, sizeof here, &here);
}

static void *hot(void *unused) {
	pin();
	getgid(); // before the thread has its name
	prctl(PR_SET_NAME, "hot");
	getegid();
	prefault();
	for (volatile long round = 0; round < calls; round++)
		for (volatile int turn = 0; turn < 2; turn++)
			(turn ? poll_loop : chores)(round == calls / 2 ? chosen : CLEAN);
	prctl(PR_SET_NAME, "done");
	return unused;
}

static void ignore(int number) {}

int main(int argc, char **argv) {
	while (chosen < SINS && strcmp(names[chosen], argv[1]))
		chosen++;
	calls = argc > 2 ? atol(argv[2]) : 1000;
	untouched = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGUSR1, ignore);

	pthread_t thread;
	pthread_mutex_lock(&lock);
	pthread_create(&thread, NULL, hot, NULL);
	// glibc marks a mutex with 2 once a thread is about to wait for it.
	while (chosen == CONTEND && (!contending || *(volatile int *)&lock != 2))
		usleep(1000);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
	return chosen == SINS;
}
