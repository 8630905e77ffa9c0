#include <stdio.h>

int main(void)
{
	puts("through libc");
	return 7;
}
