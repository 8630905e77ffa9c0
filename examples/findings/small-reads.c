// Reads a file in records of 16 bytes, one read each. The fix is stdio's buffer.
#include "pair.h"

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv), fd = scratch_file("records", 4 << 20);
	FILE *buffered = fdopen(fd, "r");
	char record[16];
	for (int i = 0; i < (4 << 20) / 16; i++)
		if (fixed)
			MUST(fread(record, sizeof record, 1, buffered) == 1);
		else
			MUST(read(fd, record, sizeof record) == sizeof record); // blamed
}
