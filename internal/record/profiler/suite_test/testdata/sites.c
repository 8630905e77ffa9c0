// Calls from known lines, with each kind of frame between them and the kernel.
#include "fixture.h"
#include <alloca.h>
#include <dlfcn.h>

#ifndef WRITER
#define WRITER a
#endif

static int null;

KEEP void WRITER(void) {
	REPEAT(300) MUST(write(null, "a", 1) == 1); // line of a
}

KEEP void b(void) {
	REPEAT(700) MUST(write(null, "b", 1) == 1); // line of b
}

static void *a_and_b(void *arg) {
	WRITER();
	b();
	return NULL;
}

__attribute__((constructor)) static void open_null(void) { null = open("/dev/null", O_WRONLY); }

static void one_thread(void) { a_and_b(NULL); }

static void four_threads(void) {
	pthread_t threads[4];
	REPEAT(4) threads[i] = spawn(a_and_b, NULL);
	REPEAT(4) pthread_join(threads[i], NULL);
}

static void on_request(void) {
	say("ready");
	await_test();
	one_thread();
}

// Called from one function, hot and rare enter the kernel with the same ip and sp.
KEEP void hot(void) { MUST(write(null, "h", 1) == 1); }
KEEP void rare(void) { MUST(write(null, "r", 1) == 1); }

static void needle(void) {
	long n = atol(args[2]), from = atol(args[3]); // of a rare call in each thousand; with 0 there is only one
	REPEAT(n) {
		hot();
		if (from ? i >= from && i % 1000 == 0 : i == n * 2 / 3)
			rare();
	}
}

static void once(void) {
	MUST(write(null, "o", 1) == 1); // line of once
}

static void then_exec(void) {
	WRITER();
	if (args[2])
		execl(args[2], args[2], "then_exec", NULL), exit(1);
}

static inline __attribute__((always_inline)) void inlined(void) {
	MUST(write(null, "i", 1) == 1); // line of inlined
}

KEEP void through_inlining(void) { REPEAT(10) inlined(); }

KEEP void through_stdio(void) {
	FILE *file = fdopen(null, "w");
	setvbuf(file, NULL, _IONBF, 0);
	REPEAT(10) MUST(fprintf(file, "%ld", i) == 1); // line of through_stdio
}

KEEP void stdio_flood(void) {
	FILE *file = fdopen(null, "w");
	setvbuf(file, NULL, _IONBF, 0);
	REPEAT(atol(args[2])) MUST(fprintf(file, "%ld", i) > 0);
}

static void handler(int signal) {
	MUST(write(null, "s", 1) == 1); // line of handler
}

KEEP void through_signal(void) {
	handle(SIGUSR1, handler, 0);
	REPEAT(10) MUST(raise(SIGUSR1) == 0);
}

static void on_signal_stack(void) {
	MUST(sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL) == 0);
	handle(SIGUSR1, handler, SA_ONSTACK);
	REPEAT(10) raise(SIGUSR1);
}

static int compare(const void *x, const void *y) {
	MUST(write(null, "c", 1) == 1); // line of compare
	return 0;
}

KEEP void through_callback(void) {
	int pair[2] = {0};
	REPEAT(10) qsort(pair, 2, sizeof *pair, compare);
}

KEEP void with_alloca(long size) {
	char *bytes = memset(alloca(size), 0, size);
	MUST(write(null, bytes, 1) == 1); // line of with_alloca
}

KEEP void through_alloca(void) { REPEAT(10) with_alloca(16 + 48 * i); }

KEEP void descend(int depth) {
	if (depth > 0)
		descend(depth - 1);
	else
		MUST(write(null, "d", 1) == 1); // line of descend
	__asm__ volatile("");
}

static void through_recursion(void) { REPEAT(10) descend(1000); }

KEEP __attribute__((noreturn)) void last_words(void) {
	REPEAT(10) MUST(write(null, "n", 1) == 1); // line of last_words
	_exit(0);
}

// The return address of this call lies beyond the end of the function.
KEEP void through_noreturn(void) { last_words(); }

// Two libraries are loaded in turn, and so at one address.
static void plugins(void) {
	REPEAT(2) {
		void *library = dlopen(args[2 + i], RTLD_NOW);
		MUST(library);
		((void (*)(int))dlsym(library, "run"))(null);
		dlclose(library);
	}
}

// The first argument's file holds a path, in a page that this program never reads.
static void untouched_path(void) {
	char *path = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(args[2], O_RDONLY), 0);
	MUST(path != MAP_FAILED);
	MUST(open(path, O_RDONLY) < 0); // line of untouched_path
}

MAIN(CASE(one_thread), CASE(four_threads), CASE(on_request), CASE(needle), CASE(once), CASE(then_exec),
     CASE(through_inlining), CASE(through_stdio), CASE(through_signal), CASE(on_signal_stack), CASE(through_callback),
     CASE(through_alloca), CASE(through_recursion), CASE(through_noreturn), CASE(plugins), CASE(untouched_path),
     CASE(stdio_flood))
