// With an argument, makes 40 different failing calls 10 times each. Without, churns threads for ever.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *work(void *unused)
{
	for (int i = 0; i < 200; i++)
		syscall(SYS_getppid);
	usleep(100);
	return unused;
}

int main(int argc, char **argv)
{
	for (int i = 0; argc > 1 && i < 400; i++)
		syscall(9000 + i % 40);
	for (pthread_t thread; argc == 1 && !pthread_create(&thread, NULL, work, NULL);)
		pthread_join(thread, NULL);
	return 0;
}
