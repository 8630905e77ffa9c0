// Known amounts of waiting and of spinning.
#include "fixture.h"

static void second(void) { MUST(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_sec = 1}, NULL) == 0); }

// poll with a timeout is resumed as restart_syscall when something wakes its thread.
static void blocked(void) {
	struct pollfd input = {.fd = 0, .events = POLLIN};
	say("ready");
	MUST(poll(&input, 1, 3600 * 1000) == 1);
}

static void pin(int cpu) {
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	MUST(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void migrating(void) {
	cpu_set_t allowed;
	MUST(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
	int cpu = 0;
	REPEAT(200) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		pin(cpu);
		usleep(50);
	}
}

static void print_interrupts(void) {
	static char table[1 << 20];
	FILE *file = fopen("/proc/interrupts", "r");
	MUST(file && fread(table, 1, sizeof table - 1, file) > 0);
	say(table), say("--");
}

static double seconds(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

// It prints the interrupt table before and after, then its CPU and the share of it that it got.
static void spin(void) {
	int cpu = sched_getcpu();
	pin(cpu);
	print_interrupts();
	double start = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_THREAD_CPUTIME_ID);
	while (seconds(CLOCK_MONOTONIC) - start < 3)
		for (volatile int n = 0; n < 100000; n++) {
		}
	double share = (seconds(CLOCK_THREAD_CPUTIME_ID) - used) / (seconds(CLOCK_MONOTONIC) - start);
	print_interrupts();
	printf("%d %f\n", cpu, share);
}

MAIN(CASE(second), CASE(blocked), CASE(migrating), CASE(spin))
