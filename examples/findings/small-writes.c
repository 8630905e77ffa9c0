// Appends short records to a log, one write each. The fix is stdio's buffer.
#include "pair.h"

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv), fd = scratch_file("app.log", 0);
	FILE *buffered = fdopen(fd, "w");
	static const char record[] = "level=debug msg=handled\n";
	for (int i = 0; i < 150000; i++)
		if (fixed)
			MUST(fputs(record, buffered) >= 0);
		else
			MUST(write(fd, record, sizeof record - 1) > 0); // blamed
	MUST(fclose(buffered) == 0);
}
