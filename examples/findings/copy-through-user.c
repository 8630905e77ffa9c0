// Copies a file through a buffer, many times. The fix is sendfile.
#include "pair.h"

#include <sys/sendfile.h>

enum { SIZE = 8 << 20 };

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv), from = scratch_file("original", SIZE), to = scratch_file("copy", SIZE);
	static char buffer[16 << 10];
	for (int i = 0; i < 100; i++) {
		MUST(lseek(from, 0, SEEK_SET) == 0 && lseek(to, 0, SEEK_SET) == 0);
		if (fixed)
			MUST(sendfile(to, from, NULL, SIZE) == SIZE);
		else
			for (ssize_t n; (n = read(from, buffer, sizeof buffer)) > 0;)
				MUST(write(to, buffer, n) == n); // blamed
	}
}
