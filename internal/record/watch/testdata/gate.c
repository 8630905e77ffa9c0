// Runs a short function in the way that its first argument names. With a second one, the function makes a call.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

volatile int sink, dirty;

static inline __attribute__((always_inline)) void step(void)
{
	for (int i = 0; i < 100; i++)
		sink++;
	if (dirty)
		sink += getppid();
}

__attribute__((noinline)) void brief(void) { step(); }

static void *named(void *name)
{
	prctl(PR_SET_NAME, name);
	if (!strcmp(name, "runs"))
		brief();
	return 0;
}

static void load(const char *library, const char *function)
{
	void *handle = dlopen(library, RTLD_NOW);
	((void (*)(void))dlsym(handle, function))();
	dlclose(handle);
}

int main(int count, char **words)
{
	const char *way = words[1];
	dirty = count > 2;
	if (!strcmp(way, "load")) {
		for (volatile int i = 2; i < count; i += 2)
			load(words[i], words[i + 1]);
		return 0;
	}
	if (!strcmp(way, "threads")) {
		pthread_t thread;
		pthread_create(&thread, 0, named, "runs");
		pthread_join(thread, 0);
		pthread_create(&thread, 0, named, "idles");
		return pthread_join(thread, 0);
	}
	if (!strncmp(way, "daemon", 6) && daemon(1, 1))
		return 1;
	if (!strncmp(way, "daemon", 6) || !strcmp(way, "late"))
		usleep(600000);
	if (strcmp(way, "skip"))
		brief();
	if (!strcmp(way, "early"))
		usleep(600000);
	if (!strcmp(way, "daemon-crash"))
		abort();
	return 0;
}
