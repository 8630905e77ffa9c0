// Many workers watch one listener, each with its own epoll. The fix is EPOLLEXCLUSIVE.
#include "pair.h"
#include <sys/epoll.h>

static int listener, events = EPOLLIN;

static void *work(void *unused) {
	static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
	char request[512];
	int epoll = epoll_create1(0);
	struct epoll_event event = {events};
	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &event) == 0);
	for (;;) {
		epoll_wait(epoll, &event, 1, -1); // blamed
		int fd = accept(listener, NULL, NULL); // blamed
		if (fd < 0)
			continue;
		if (read(fd, request, sizeof request) > 0) {
			compute(300000);
			MUST(write(fd, reply, sizeof reply - 1) > 0);
		}
		close(fd);
	}
	return unused;
}

int main(int argc, char **argv) {
	struct sockaddr_in address = {AF_INET, htons(atoi(getenv("PORT"))), {htonl(INADDR_LOOPBACK)}};
	events |= is_fixed(argc, argv) ? EPOLLEXCLUSIVE : 0;
	listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	MUST(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 128) == 0);
	pthread_t thread;
	for (int i = 0; i < 64; i++)
		MUST(pthread_create(&thread, NULL, work, NULL) == 0);
	pause();
}
