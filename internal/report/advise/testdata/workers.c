// A pool of workers that are mostly idle: many short futex waits on one address, and no contention.
#include <pthread.h>
#include <semaphore.h>

static sem_t jobs, results;

static void *work(void *unused) {
	for (;;) {
		sem_wait(&jobs);
		sem_post(&results);
	}
	return unused;
}

int main(void) {
	pthread_t thread;
	sem_init(&jobs, 0, 0);
	sem_init(&results, 0, 0);
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, work, NULL);
	for (int i = 0; i < 3000; i++) {
		sem_post(&jobs);
		sem_wait(&results);
	}
}
