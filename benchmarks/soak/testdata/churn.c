// Starts and ends threads for ever, each with a name of its own and a few calls to make.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *work(void *serial) {
	char name[32];
	snprintf(name, sizeof name, "job-%ld", (long)serial);
	prctl(PR_SET_NAME, name);
	open(name, O_RDONLY); // fails, with a path never seen before
	for (int i = 0; i < 20; i++) getppid();
	return NULL;
}

int main(void) {
	for (long serial = 0;; usleep(1000)) {
		pthread_t threads[10];
		for (int i = 0; i < 10; i++) if (pthread_create(&threads[i], NULL, work, (void *)serial++)) return 1;
		for (int i = 0; i < 10; i++) pthread_join(threads[i], NULL);
	}
}
