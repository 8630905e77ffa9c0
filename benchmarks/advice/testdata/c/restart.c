// Healthy: a timer's signal cuts reads short, and SA_RESTART starts them again.
#include "pair.h"
#include <sys/time.h>

static void tick(int signal) {}

int main(void) {
	MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL) == 0);
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL) == 0);
	long expirations;
	MUST(read(timer_in(600), &expirations, sizeof expirations) > 0);
}
