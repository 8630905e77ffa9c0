// Four threads wait for a device while they hold one lock. The fix has a lock for each.
#include "pair.h"

enum { THREADS = 4 };

static pthread_mutex_t locks[THREADS];

static int device;

static void *work(void *lock) {
	static const char block[4096];
	for (int i = 0; i < 2000; i++) {
		pthread_mutex_lock(lock); // blamed
		MUST(write(device, block, sizeof block) > 0);
		usleep(1); // as if the device took a moment
		pthread_mutex_unlock(lock);
	}
	return NULL;
}

int main(int argc, char **argv) {
	MUST((device = open("/dev/null", O_WRONLY)) >= 0);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_create(&threads[i], NULL, work, &locks[is_fixed(argc, argv) ? i : 0]) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
