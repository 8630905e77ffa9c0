// It counts real-time signals until stdin is closed, beside a thread that is for ever entering
// epoll_wait and blocks every signal, so that only a tracer can make that call fail.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static _Atomic int arrived, interrupted;

static void arrive(int signal) { arrived++; }

static void *poll_for_ever(void *arg) {
	struct epoll_event event;
	for (int epoll = epoll_create1(0);;)
		interrupted += epoll_wait(epoll, &event, 1, 1) < 0;
	return NULL;
}

int main(void) {
	sigset_t all, before;
	pthread_t thread;
	char byte;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_create(&thread, NULL, poll_for_ever, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	sigaction(40, &(struct sigaction){.sa_handler = arrive, .sa_flags = SA_RESTART}, NULL);
	puts("ready");
	fflush(stdout);
	while (read(0, &byte, 1) > 0) {
	}
	printf("%d signals\n", arrived);
#ifdef __x86_64__
	// A few races remain. Without the tracer's care, nearly every attach interrupts the call.
	if (interrupted > 25)
		printf("%d times EINTR\n", interrupted);
#endif
}
