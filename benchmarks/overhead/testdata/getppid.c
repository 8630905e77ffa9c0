// Calls getppid for ever, and keeps the count in a file that the benchmark reads.
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	volatile uint64_t *count = mmap(NULL, sizeof *count, PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
	if (argc != 2 || count == MAP_FAILED)
		return 1;
	for (;; ++*count)
		getppid();
}
