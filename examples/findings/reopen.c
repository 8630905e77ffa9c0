// Reads its settings for each request. The fix reads them once.
#include "pair.h"

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	char settings[4096];
	for (int request = 0; request < 60000; request++) {
		if (request == 0 || !fixed) {
			int fd = open("/etc/passwd", O_RDONLY); // blamed
			MUST(fd >= 0 && read(fd, settings, sizeof settings) > 0);
			close(fd);
		}
		compute(200);
	}
}
