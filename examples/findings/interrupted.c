// A busy thread shares its CPU with one that sets many timers. The fix gives it its own.
#include "pair.h"

#include <stdatomic.h>

enum { TIMERS = 500, APART_NS = 40000 };

static atomic_int done;

static void *set_timers(void *unused) {
	pthread_setname_np(pthread_self(), "timers");
	int timers[TIMERS];
	for (int i = 0; i < TIMERS; i++)
		MUST((timers[i] = timerfd_create(CLOCK_MONOTONIC, 0)) >= 0);
	while (!done) {
		// A timer fires on the CPU that set it.
		for (int i = 0; i < TIMERS; i++) {
			struct itimerspec when = {.it_value.tv_nsec = (i + 1) * APART_NS};
			MUST(timerfd_settime(timers[i], 0, &when, NULL) == 0);
		}
		usleep(TIMERS * APART_NS / 1000);
	}
	return unused;
}

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	cpu_set_t allowed;
	MUST(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
	pthread_t thread;
	pin(&allowed, 0);
	MUST(pthread_create(&thread, NULL, set_timers, NULL) == 0);
	if (fixed)
		pin(&allowed, 1);
	compute(300000000);
	done = 1;
	pthread_join(thread, NULL);
}
