// Four threads give up their CPU, as for I/O, while they hold one lock. The fix has a lock for each.
#include "pair.h"

enum { THREADS = 4 };

static pthread_mutex_t locks[THREADS];

static void *work(void *lock) {
	for (int i = 0; i < 2000; i++) {
		pthread_mutex_lock(lock); // blamed
		usleep(1);
		pthread_mutex_unlock(lock);
		usleep(1);
	}
	return NULL;
}

int main(int argc, char **argv) {
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_create(&threads[i], NULL, work, &locks[is_fixed(argc, argv) ? i : 0]) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
