// Healthy: messages on a unix datagram socket, which a buffer would join into one.
#include "pair.h"

static int ends[2];

static void *drain(void *unused) {
	char message[256];
	while (recv(ends[1], message, sizeof message, 0) > 1) {
	}
	return unused;
}

int main(void) {
	pthread_t thread;
	MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && pthread_create(&thread, NULL, drain, NULL) == 0);
	for (int i = 0; i < 20000; i++) {
		compute(10000);
		MUST(send(ends[0], "requests:1|c", 12, 0) == 12);
	}
	MUST(send(ends[0], "", 1, 0) == 1 && pthread_join(thread, NULL) == 0);
}
