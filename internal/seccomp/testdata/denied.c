// Makes calls for a filter to deny: none without an argument, and with "daemon" after it has ended.
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int failed;

__attribute__((noipa)) static void often(void) {
	for (int i = 0; i < 1000; i++)
		failed += syscall(SYS_getppid, 0L) < 0; // often
}

__attribute__((noipa)) static void once(long pid) {
	failed += syscall(SYS_getpgid, pid) < 0; // once
}

int main(int argc, char **argv) {
	if (argc > 1 && !strcmp(argv[1], "daemon")) {
		if (fork())
			return 3;
		usleep(100000);
	}
	if (argc > 1)
		often(), once(0), once(1);
	printf("%d failed\n", failed);
	return 3;
}
