// Takes new memory from an arena for each request. The fix resets the arena between requests.
#include "pair.h"

enum { REQUESTS = 500, SIZE = 512 << 10 };

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	char *arena = mmap(NULL, (size_t)REQUESTS * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(arena != MAP_FAILED);
	// Some hosts hand out huge pages unasked, which would hide the faults.
	madvise(arena, (size_t)REQUESTS * SIZE, MADV_NOHUGEPAGE);
	for (long request = 0; request < REQUESTS; request++) {
		volatile char *scratch = fixed ? arena : arena + request * SIZE;
		for (int at = 0; at < SIZE; at += 4096)
			scratch[at] = 1; // blamed
	}
}
