// A library with one function, which NAME names. It makes CALLS calls.
#include <unistd.h>

volatile int sink;

void NAME(void)
{
	for (int i = 0; i < CALLS; i++)
		sink += getppid();
	sink++;
}
