// Starts processes that stay, and says how many. Then, for as many seconds as its input says, it
// starts short ones, each with a name of its own, and says how many that was and their getsid calls.
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RESIDENTS = 2000, NEW_A_SECOND = 500, CALLS_EACH = 10, SECOND = 1000000000 };

static int spawn(const char *kind, long serial) {
	int pid = fork();
	if (pid < 0) _exit(1);
	if (pid > 0) return 0;
	char name[32];
	snprintf(name, sizeof name, "%s-%ld", kind, serial);
	prctl(PR_SET_NAME, name);
	return 1;
}

int main(void) {
	setlinebuf(stdout);
	for (int i = 0; i < RESIDENTS; i++) {
		if (!spawn("stays", i)) continue;
		for (usleep(i * 2500);; sleep(5)) access("/", F_OK);
	}
	long seconds, started = 0;
	if (printf("%d\n", RESIDENTS) < 0 || scanf("%ld", &seconds) != 1) return 1;
	struct timespec next;
	clock_gettime(CLOCK_MONOTONIC, &next);
	int running = 0;
	for (; started < seconds * NEW_A_SECOND; started++, running++) {
		if (spawn("job", started)) {
			for (int i = 0; i < CALLS_EACH; i++) getsid(0);
			_exit(0);
		}
		if ((next.tv_nsec += SECOND / NEW_A_SECOND) >= SECOND) next.tv_sec++, next.tv_nsec -= SECOND;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
		// Each wait walks the list of all children, so it is done rarely.
		if (running >= NEW_A_SECOND / 10) while (waitpid(-1, NULL, WNOHANG) > 0) running--;
	}
	while (running-- > 0) wait(NULL);
	printf("%ld %ld\n", started, started * CALLS_EACH);
}
