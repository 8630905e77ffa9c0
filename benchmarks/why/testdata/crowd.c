// crowd THREADS SOCKETS: a client with that many TCP connections to a child that never answers.
// Each thread but the first waits in read on one of them; the first has the rest in an epoll set.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MUST(call) ({ long r_ = (long)(call); if (r_ < 0) { perror(#call); exit(1); } r_; })

static void *await_reply(void *fd) {
	char byte;
	MUST(read((long)fd, &byte, 1));
	return NULL;
}

int main(int argc, char **argv) {
	if (argc != 3) return 2;
	int threads = atoi(argv[1]), sockets = atoi(argv[2]);
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){sockets + 64, sockets + 64}));
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof address;
	int listener = MUST(socket(AF_INET, SOCK_STREAM, 0));
	MUST(bind(listener, (void *)&address, size));
	MUST(getsockname(listener, (void *)&address, &size));
	MUST(listen(listener, sockets));
	if (MUST(fork()) == 0) {
		prctl(PR_SET_NAME, "server");
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (int i = 0; i < sockets; i++) MUST(accept(listener, NULL, NULL));
		raise(SIGSTOP);
	}
	close(listener);

	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	int set = MUST(epoll_create1(0));
	struct epoll_event event = {EPOLLIN};
	for (int i = 0; i < sockets; i++) {
		long fd = MUST(socket(AF_INET, SOCK_STREAM, 0));
		MUST(connect(fd, (void *)&address, size));
		MUST(write(fd, "?", 1));
		pthread_t thread;
		MUST(i < threads - 1 ? -pthread_create(&thread, &small, await_reply, (void *)fd) : epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	}
	MUST(write(1, "ready\n", 6));
	epoll_wait(set, &event, 1, -1);
}
