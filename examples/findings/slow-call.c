// Asks a slow peer for one item at a time. The fix asks for them all at once.
#include "pair.h"

enum { ITEMS = 40 };

static void *serve_slowly(void *listener) {
	int fd = accept((long)listener, NULL, NULL);
	char items[ITEMS];
	for (ssize_t n; (n = read(fd, items, sizeof items)) > 0;) {
		usleep(10000);
		MUST(write(fd, items, n) == n);
	}
	return NULL;
}

int main(int argc, char **argv) {
	struct sockaddr_in peer;
	long listener = bound_socket(SOCK_STREAM, &peer);
	pthread_t thread;
	MUST(listen(listener, 1) == 0 && pthread_create(&thread, NULL, serve_slowly, (void *)listener) == 0);
	int fd = socket(AF_INET, SOCK_STREAM, 0), at_once = is_fixed(argc, argv) ? ITEMS : 1;
	MUST(connect(fd, (void *)&peer, sizeof peer) == 0);
	char items[ITEMS] = {0};
	for (int i = 0; i < ITEMS; i += at_once) {
		MUST(write(fd, items, at_once) == at_once);
		MUST(read(fd, items, at_once) > 0); // blamed
	}
}
