// Runs eight busy threads on one CPU. The fix runs one.
#include "pair.h"

enum { THREADS = 8, STEPS = 200000000 };

static void *work(void *steps) {
	compute((long)steps);
	return NULL;
}

int main(int argc, char **argv) {
	cpu_set_t allowed;
	MUST(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
	long n = is_fixed(argc, argv) ? 1 : THREADS;
	if (n > 1)
		pin(&allowed, 0);
	pthread_t threads[THREADS];
	for (int i = 0; i < n; i++)
		MUST(pthread_create(&threads[i], NULL, work, (void *)(STEPS / n)) == 0);
	for (int i = 0; i < n; i++)
		pthread_join(threads[i], NULL);
}
