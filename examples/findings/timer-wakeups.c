// Wakes every millisecond to see whether an event has come. The fix waits for the event.
#include "pair.h"

int main(int argc, char **argv) {
	int timeout = is_fixed(argc, argv) ? -1 : 1;
	struct pollfd event = {.fd = timer_in(1000), .events = POLLIN};
	while (poll(&event, 1, timeout) == 0) // blamed
		;
}
