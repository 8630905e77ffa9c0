// Reads the clock with a raw syscall. The fix is libc's function, which uses the vDSO.
#include "pair.h"

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	struct timespec now;
	for (int i = 0; i < 400000; i++)
		if (fixed)
			MUST(clock_gettime(CLOCK_MONOTONIC_COARSE, &now) == 0);
		else
			MUST(syscall(SYS_clock_gettime, CLOCK_MONOTONIC_COARSE, &now) == 0); // blamed
}
