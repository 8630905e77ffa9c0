// A timer's signal keeps cutting a read short. The fix lets the kernel restart the read.
#include "pair.h"

#include <sys/time.h>

static void tick(int signal) { (void)signal; }

int main(int argc, char **argv) {
	struct sigaction action = {.sa_handler = tick, .sa_flags = is_fixed(argc, argv) ? SA_RESTART : 0};
	MUST(sigaction(SIGALRM, &action, NULL) == 0);
	struct itimerval every = {{0, 2000}, {0, 2000}};
	MUST(setitimer(ITIMER_REAL, &every, NULL) == 0);
	int event = timer_in(600);
	char expirations[8];
	while (read(event, expirations, sizeof expirations) < 0) // blamed
		MUST(errno == EINTR);
}
