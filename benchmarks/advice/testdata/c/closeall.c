// Each child closes every descriptor number up to its limit. The fix is close_range.
#include "pair.h"

int main(int argc, char **argv) {
	for (int i = 0; i < 30; i++) {
		if (fork() == 0) {
			if (is_fixed(argc, argv))
				_exit(close_range(3, ~0u, 0));
			for (int fd = 3; fd < 20000; fd++)
				close(fd); // blamed
			_exit(0);
		}
		MUST(wait(NULL) > 0);
	}
}
