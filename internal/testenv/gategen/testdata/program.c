// Usage: program HOST INSIDE OUTSIDE LIBRARY. Macros choose how hot is linked, reached and left.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))
static volatile int sink;

static inline __attribute__((always_inline)) void cross(int calls)
{
	for (int i = 0; i < calls; i++)
		sink += getppid();
}

#if defined LIBRARY || !(defined LINKAGE_library || defined LINKAGE_loaded)
APART static void helper(int calls) { cross(calls); }
static void (*volatile helper_pointer)(int) = helper;

#if defined LINKAGE_inlined || defined LINKAGE_both
static inline __attribute__((always_inline))
#else
APART
#endif
void hot(int calls)
{
	for (int i = 0; i < 100; i++)
		sink++;
#if defined EXIT_direct
	cross(calls);
#elif defined EXIT_helper
	helper(calls);
	sink++;
#elif defined EXIT_tail
	helper(calls);
#else
	helper_pointer(calls);
#endif
}
#elif defined LINKAGE_library
void hot(int calls);
#else
static void (*hot)(int calls);
#endif

#ifndef LIBRARY
static int inside, outside;

APART static void approach(int calls) { hot(calls); }
APART static void elsewhere(int calls) { cross(calls); }

static void *work(void *unused)
{
	cross(outside / 2);
#ifdef LINKAGE_both
	void (*volatile called)(int) = hot;
	called(0);
#endif
#if defined ENTRY_direct
	hot(inside);
#elif defined ENTRY_tail
	approach(inside);
#else
	void (*volatile pointer)(int) = hot;
	pointer(inside);
#endif
	elsewhere(outside - outside / 2);
	return unused;
}

int main(int count, char **words)
{
	inside = atoi(words[2]), outside = atoi(words[3]);
#ifdef LINKAGE_loaded
	hot = dlsym(dlopen(words[4], RTLD_NOW), "hot");
#endif
	pthread_t thread;
	if (!strcmp(words[1], "thread"))
		return pthread_create(&thread, 0, work, 0) || pthread_join(thread, 0);
	if (!strcmp(words[1], "fork") && fork())
		return wait(0) < 0;
	if (!strcmp(words[1], "daemon") && (daemon(1, 1) || usleep(10000)))
		return 1;
	work(0);
	return 0;
}
#endif
