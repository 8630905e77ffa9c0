// Two threads that keep making calls of their own: many of one kind, and a few of another.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noinline)) static void ask_parent(void) { sink = getppid(); } // the busy line
__attribute__((noinline)) static void from_left(void) { ask_parent(); sink++; }
__attribute__((noinline)) static void from_right(void) { ask_parent(); sink--; }

static void *failing(void *arg) {
	prctl(PR_SET_NAME, "fail\033[2J");
	for (;; usleep(10000)) close(-1);
	return arg;
}

int main(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, failing, NULL);
	for (;; usleep(10000))
		for (int i = 0; i < 10; i++) { from_left(); from_left(); from_right(); }
}
