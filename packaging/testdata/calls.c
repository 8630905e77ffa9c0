#include <unistd.h>

int main(void)
{
	for (int i = 0; i < 123; i++)
		getppid();
	return 0;
}
