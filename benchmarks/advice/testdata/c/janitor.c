// A server whose janitor rebuilds a cache under the lock that requests need. The fix rebuilds first.
#include "pair.h"

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;

static __attribute__((noinline)) void rebuild(void) { compute(60000000); } // blamed

static void *janitor(void *fixed) {
	for (;;) {
		usleep(150000);
		if (fixed)
			rebuild();
		pthread_mutex_lock(&cache);
		if (!fixed)
			rebuild();
		pthread_mutex_unlock(&cache); // blamed
	}
}

int main(int argc, char **argv) {
	static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
	struct sockaddr_in address = {AF_INET, htons(atoi(getenv("PORT"))), {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;
	MUST(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 8) == 0);
	MUST(pthread_create(&thread, NULL, janitor, (void *)(long)is_fixed(argc, argv)) == 0);
	for (char request[512];;) {
		int fd = accept(listener, NULL, NULL);
		while (read(fd, request, sizeof request) > 0) {
			pthread_mutex_lock(&cache); // blamed
			pthread_mutex_unlock(&cache);
			MUST(write(fd, reply, sizeof reply - 1) > 0);
		}
		close(fd);
	}
}
