// Targets of unusual size. The second argument says how large.
#include "fixture.h"

#ifdef BALLAST
__asm__(".pushsection .text.ballast,\"ax\"\nballast: .fill 100*1024*1024, 1, 0x90\n.popsection");
#endif

static long size(void) { return atol(args[2]); }

static pthread_barrier_t everyone;

static void *meet(void *unused) {
	mark(3);
	pthread_barrier_wait(&everyone);
	return unused;
}

static void live_threads(void) {
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_t *threads = calloc(size(), sizeof *threads);
	pthread_barrier_init(&everyone, NULL, size());
	REPEAT(size()) MUST(pthread_create(&threads[i], &small, meet, NULL) == 0);
	REPEAT(size()) pthread_join(threads[i], NULL);
}

static void short_processes(void) {
	REPEAT(size()) {
		pid_t child = vfork();
		if (child == 0)
			syscall(SYS_getppid), _exit(0);
		reap(child);
	}
}

static volatile long sink;

KEEP static void descend(long depth) {
	depth ? descend(depth - 1) : mark(1);
	sink++;
}

static void deep_stack(void) { descend(size()); }

// Each bit of path picks one of two lines, so each path is a stack of its own.
KEEP static void branch(long path, int depth) {
	if (!depth) {
		mark(1);
	} else if (path & 1) {
		branch(path / 2, depth - 1);
		sink++;
	} else {
		branch(path / 2, depth - 1);
		sink--;
	}
}

static void distinct_stacks(void) { REPEAT(size()) branch(i, 16); }

static void on_request(void) {
	say("ready");
	await_test();
	mark(size());
}

static void brief(void) { usleep(size()); }

// The two lines differ only far up the stack, beyond what the kernel's side looks at, and take
// turns in a fixed rhythm that a fixed stride would lock on to.
KEEP static void buried(void) {
	volatile char padding[2048];
	padding[0] = 0;
	mark(1);
	sink += padding[0];
}

static void shares(void) {
	REPEAT(size() / 4) {
		buried(); // a quarter
		REPEAT(3) buried(); // three quarters
	}
	sink++;
}

static void many_mappings(void) {
	REPEAT(size()) {
		char *apart = (char *)0x200000000000 + (size() - i) * 2 * getpagesize();
		MUST(mmap(apart, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == apart);
	}
}

static void many_numbers(void) { REPEAT(size()) syscall(1000 + i); }

MAIN(CASE(many_mappings), CASE(many_numbers), CASE(live_threads), CASE(short_processes), CASE(deep_stack), CASE(distinct_stacks), CASE(on_request), CASE(brief), CASE(shares))
