// For each byte of input, 20 threads start, make 50 good and 5 failing calls each, and end. Then
// the byte is echoed.
#include <pthread.h>
#include <unistd.h>

static volatile long sink;

static void *work(void *arg) {
	for (int i = 0; i < 50; i++) sink = getppid();
	for (int i = 0; i < 5; i++) sink = dup(-1);
	return arg;
}

int main(void) {
	char byte;
	while (read(0, &byte, 1) == 1) {
		pthread_t threads[20];
		for (int i = 0; i < 20; i++) if (pthread_create(&threads[i], NULL, work, NULL)) return 1;
		for (int i = 0; i < 20; i++) pthread_join(threads[i], NULL);
		if (write(1, &byte, 1) != 1) return 1;
	}
	return 0;
}
