// A timer's signal keeps cutting a poll short. The fix blocks it in the thread that polls.
#include "pair.h"

#include <sys/time.h>

static void tick(int signal) { (void)signal; }

int main(int argc, char **argv) {
	struct sigaction action = {.sa_handler = tick};
	MUST(sigaction(SIGALRM, &action, NULL) == 0);
	if (is_fixed(argc, argv)) {
		sigaddset(&action.sa_mask, SIGALRM);
		MUST(sigprocmask(SIG_BLOCK, &action.sa_mask, NULL) == 0);
	}
	struct itimerval every = {{0, 2000}, {0, 2000}};
	MUST(setitimer(ITIMER_REAL, &every, NULL) == 0);
	int event = timer_in(600);
	while (poll(&(struct pollfd){event, POLLIN}, 1, -1) < 0) // blamed
		MUST(errno == EINTR);
}
