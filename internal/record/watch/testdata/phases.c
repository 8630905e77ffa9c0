// Makes 10 calls at once, waits for as many milliseconds as its argument says, and makes 7 others.
// With no argument it says "ready" and then makes a call every millisecond until it is killed.
#include <stdlib.h>
#include <unistd.h>

__attribute__((noipa)) static void tick(void) {
	usleep(1000);
	getppid();
	__asm__("");
}

int main(int argc, char **argv) {
	if (argc == 1 && write(1, "ready\n", 6) == 6)
		for (;;)
			tick();
	for (int i = 0; i < 10; i++)
		getuid();
	usleep(1000 * atoi(argv[1]));
	for (int i = 0; i < 7; i++)
		getgid();
	return 0;
}
