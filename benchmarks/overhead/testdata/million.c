// Prints the nanoseconds that each of its first million calls takes.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
	struct timespec from, to;
	clock_gettime(CLOCK_MONOTONIC, &from);
	for (int i = 0; i < 1000000; i++)
		getppid();
	clock_gettime(CLOCK_MONOTONIC, &to);
	printf("%f", (to.tv_sec - from.tv_sec) * 1e3 + (to.tv_nsec - from.tv_nsec) / 1e6);
}
