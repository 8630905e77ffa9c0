// Maps a buffer for each request. The fix keeps one.
#include "pair.h"

enum { SIZE = 128 << 10 };

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	volatile char *buffer = NULL;
	for (int request = 0; request < 3000; request++) {
		if (!buffer)
			buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // blamed
		MUST(buffer != MAP_FAILED);
		for (int at = 0; at < SIZE; at += 4096)
			buffer[at] = 1;
		if (!fixed) {
			MUST(munmap((void *)buffer, SIZE) == 0);
			buffer = NULL;
		}
	}
}
