// Does one thing that an observer can easily spoil or miss, by its first argument.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

__attribute__((noipa)) int briefly(void) { return getppid() + 1; }

// Runs generated code, with a perf map that is a link.
static int run_linked(const char *target)
{
	static const unsigned char calls_getppid[] = {0x55, 0x48, 0x89, 0xe5, 0xb8, 110, 0, 0, 0, 0x0f, 0x05, 0x5d, 0xc3};
	char map[64];
	sprintf(map, "/tmp/perf-%d.map", getpid());
	void *code = mmap((void *)0x200000000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (symlink(target, map))
		return 1;
	memcpy(code, calls_getppid, sizeof calls_getppid);
	for (int i = 0; i < 100; i++, usleep(3000))
		((void (*)(void))code)();
	return printf("%s\n", map) < 0;
}

// Children end, and so send an ignored SIGCHLD, while it waits.
static int wait_among_children(void)
{
	for (int i = 1; i <= 5; i++)
		if (!fork())
			_exit(usleep(20000 * i));
	struct epoll_event event;
	return epoll_wait(epoll_create1(0), &event, 1, 200) != 0;
}

static void stop_tidily(int signal)
{
	puts("handled");
	fflush(stdout);
	raise(SIGSTOP);
	_exit(0);
}

int main(int count, char **words)
{
	if (!strcmp(words[1], "link"))
		return run_linked(words[2]);
	if (!strcmp(words[1], "timeout"))
		return wait_among_children();
	if (!strcmp(words[1], "memfd")) {
		int copy = memfd_create("copy", MFD_CLOEXEC);
		sendfile(copy, open(words[0], O_RDONLY), 0, 1 << 24);
		return fexecve(copy, (char *[]){"copy", "call", 0}, environ);
	}
	if (!strcmp(words[1], "tstp")) {
		signal(SIGTSTP, stop_tidily);
		puts("ready");
		fflush(stdout);
		pause();
	}
	return briefly() < 0;
}
