// Reads a table's entries from a file, one pread each. The fix maps the file.
#include "pair.h"

enum { SIZE = 1 << 20, ENTRY = 24 };

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv), fd = scratch_file("module.ko", SIZE);
	char entry[ENTRY], *mapped = fixed ? mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
	for (long i = 0; i < 300000; i++) {
		long at = i * 7919 % (SIZE / ENTRY) * ENTRY;
		if (fixed)
			memcpy(entry, mapped + at, ENTRY);
		else
			MUST(pread(fd, entry, ENTRY, at) == ENTRY); // blamed
		__asm__ volatile("" : : "r"(entry) : "memory");
	}
}
