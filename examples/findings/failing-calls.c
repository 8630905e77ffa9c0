// Looks for a missing file on each request. The fix remembers that it is missing.
#include "pair.h"

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv), missing = 0;
	for (int request = 0; request < 150000; request++) {
		if (!(fixed && missing))
			missing = open("/etc/no-such-override.conf", O_RDONLY) < 0; // blamed
		compute(200);
	}
	MUST(missing);
}
