// A thread that makes no call touches 3,000 fresh pages, then 2,000 while main has named it "hot",
// and then 1,000.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int allowed = 3000, touched;
static long page;

static void *touch(void *memory) {
	for (;;)
		if (touched < allowed) {
			((volatile char *)memory)[touched * page] = 1;
			touched++;
		}
	return NULL;
}

static void catch_up(void) {
	while (touched < allowed)
		usleep(1000);
}

int main(void) {
	page = getpagesize();
	void *memory = mmap(NULL, 6000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, 6000 * page, MADV_NOHUGEPAGE);
	pthread_t thread;
	pthread_create(&thread, NULL, touch, memory);
	catch_up();
	pthread_setname_np(thread, "hot");
	allowed += 2000;
	catch_up();
	pthread_setname_np(thread, "done");
	allowed += 1000;
	catch_up();
	return 0;
}
