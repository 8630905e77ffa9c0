// Allocates and frees blocks of 64 KiB in batches. The fix raises both of glibc's thresholds.
#include "pair.h"
#include <malloc.h>

enum { BLOCK = 64 << 10, BATCH = 32 };

int main(int argc, char **argv) {
	if (is_fixed(argc, argv))
		MUST(mallopt(M_TRIM_THRESHOLD, 64 << 20) && mallopt(M_MMAP_THRESHOLD, 32 << 20));
	for (int round = 0; round < 300; round++) {
		char *volatile blocks[BATCH];
		for (int i = 0; i < BATCH; i++)
			memset(blocks[i] = malloc(BLOCK), 1, BLOCK); // blamed
		for (int i = 0; i < BATCH; i++)
			free(blocks[i]); // blamed
	}
}
