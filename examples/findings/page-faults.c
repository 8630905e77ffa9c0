// Fills a large table, faulting on each page. The fix asks for huge pages, and for all at once.
#include "pair.h"

enum { SIZE = 256 << 20 };

int main(int argc, char **argv) {
	char *table = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(table != MAP_FAILED);
	// Some hosts hand out huge pages unasked, and some have none.
	madvise(table, SIZE, is_fixed(argc, argv) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (is_fixed(argc, argv))
		MUST(madvise(table, SIZE, MADV_POPULATE_WRITE) == 0);
	for (long at = 0; at < SIZE; at += 4096)
		((volatile char *)table)[at] = 1; // blamed
}
