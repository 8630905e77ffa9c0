// Two transfers take the same two locks in opposite orders. The fix takes them in one order.
#include "pair.h"

static pthread_mutex_t accounts[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static void *transfer(void *from) {
	long first = (long)from;
	pthread_mutex_lock(&accounts[first]);
	usleep(20000);
	pthread_mutex_lock(&accounts[1 - first]); // blamed
	pthread_mutex_unlock(&accounts[1 - first]);
	pthread_mutex_unlock(&accounts[first]);
	return NULL;
}

int main(int argc, char **argv) {
	pthread_t thread;
	pthread_create(&thread, NULL, transfer, (void *)0);
	pthread_create(&thread, NULL, transfer, (void *)(is_fixed(argc, argv) ? 0L : 1L));
	usleep(1200000);
}
