// Opens the kernel's uuid file for each request's id. The fix draws random bytes in bulk.
#include "pair.h"
#include <sys/random.h>

int main(int argc, char **argv) {
	char ids[4096];
	for (int i = 0; i < 60000; i++) {
		if (is_fixed(argc, argv)) {
			MUST(i % 256 || getrandom(ids, sizeof ids, 0) == sizeof ids);
			continue;
		}
		int fd = open("/proc/sys/kernel/random/uuid", O_RDONLY); // blamed
		MUST(read(fd, ids, 36) == 36 && close(fd) == 0);
	}
}
