// Spins on the CPU that its argument names. It prints a line once it is there.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(atoi(argv[1]), &cpus);
	if (sched_setaffinity(0, sizeof cpus, &cpus) || write(1, "\n", 1) != 1)
		return 1;
	alarm(600);
	for (;;)
		;
}
