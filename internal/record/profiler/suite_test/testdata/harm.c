// Programs that notice when an observer changes anything.
#include "fixture.h"
#include <sys/stat.h>
#include <sys/epoll.h>

static void exit_7(void) { exit(7); }

static void die_of(void) {
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	raise(atoi(args[2]));
}

static void dreads_eintr(void) {
	struct epoll_event event = {.events = EPOLLIN};
	int epoll = epoll_create1(0);
	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event) == 0);
	say("ready");
	MUST(epoll_wait(epoll, &event, 1, -1) == 1);
}

static void say_handled(int signal) { say("handled"); }

// It prints its pid, and then answers each byte on stdin with a line.
static void echo(void) {
	char byte;
	handle(SIGTSTP, say_handled, SA_RESTART);
	dprintf(1, "%d\n", getpid());
	while (read(0, &byte, 1) == 1)
		say("alive");
}

static void *churn(void *arg) {
	for (;;) {
		pid_t child = fork();
		if (child == 0)
			_exit(0);
		while (waitpid(child, NULL, 0) < 0) {
		}
		mark(100);
		usleep(500);
	}
}

static void busy_echo(void) {
	spawn(churn, NULL);
	echo();
}

static _Atomic int arrived;
static void arrive(int signal) { arrived++; }

// It counts real-time signals until stdin is closed.
static void count_signals(void) {
	handle(40, arrive, SA_RESTART);
	say("ready");
	await_test();
	printf("%d\n", arrived);
}

static void print_lines(const char *path, const char *const *prefixes) {
	char line[512];
	FILE *file = fopen(path, "r");
	while (fgets(line, sizeof line, file))
		for (const char *const *prefix = prefixes; *prefix; prefix++)
			if (!strncmp(line, *prefix, strlen(*prefix)))
				fputs(line, stdout);
	fclose(file);
}

static void describe(void) {
	REPEAT(256)
	if (fcntl(i, F_GETFD) >= 0)
		printf("descriptor %ld, flags %o\n", i, fcntl(i, F_GETFL));
	print_lines("/proc/self/status", (const char *[]){"Umask", "SigPnd", "ShdPnd", "SigBlk", "SigIgn", "SigCgt",
							    "NoNewPrivs", "Seccomp", "Cpus_allowed:", "Cap", "THP", NULL});
	print_lines("/proc/self/limits", (const char *[]){"Max", NULL});
	printf("group %d, nice %d, personality %lx\n", getpgrp(), getpriority(PRIO_PROCESS, 0), syscall(SYS_personality, -1));
	for (char **entry = environ; *entry; entry++)
		puts(*entry);
}

// It runs its arguments in unusual circumstances.
static void unusually(void) {
	sigset_t blocked;
	sigemptyset(&blocked), sigaddset(&blocked, SIGUSR2), sigaddset(&blocked, SIGCONT), sigaddset(&blocked, 63);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGHUP, SIG_IGN), signal(SIGINT, SIG_IGN);
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 333;
	MUST(setrlimit(RLIMIT_NOFILE, &files) == 0 && dup2(1, 17) == 17);
	umask(027);
	execv(args[2], args + 2);
	exit(1);
}

MAIN(CASE(exit_7), CASE(die_of), CASE(dreads_eintr), CASE(echo), CASE(busy_echo), CASE(count_signals), CASE(describe),
     CASE(unusually))
