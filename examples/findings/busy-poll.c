// Spins on poll until an event comes. The fix lets poll wait.
#include "pair.h"

int main(int argc, char **argv) {
	int timeout = is_fixed(argc, argv) ? -1 : 0;
	struct pollfd event = {.fd = timer_in(400), .events = POLLIN};
	while (poll(&event, 1, timeout) == 0) // blamed
		;
}
