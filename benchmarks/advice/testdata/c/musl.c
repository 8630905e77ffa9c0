// Threads allocate small objects. Built with musl, they share one lock. The fix is glibc's allocator.
#include <pthread.h>
#include <stdlib.h>

static void *work(void *unused) {
	void *volatile kept[64] = {0};
	for (int i = 0; i < 700000; i++) {
		free(kept[i % 64]); // blamed
		kept[i % 64] = malloc(16 + i % 200); // blamed
	}
	return unused;
}

int main(void) {
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}
