// Announces each item with a signal. The fix calls the handler's code directly.
#include "pair.h"

static volatile sig_atomic_t items;

static void note(int signal) { (void)signal, items++; }

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	pid_t self = getpid();
	MUST(signal(SIGUSR1, note) != SIG_ERR);
	while (items < 60000)
		if (fixed)
			note(0);
		else
			MUST(kill(self, SIGUSR1) == 0); // blamed
}
