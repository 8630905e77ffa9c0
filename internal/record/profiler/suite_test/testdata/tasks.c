// The ways in which a task is created, renamed, replaced and ended.
#include "fixture.h"
#include <linux/sched.h>
#include <spawn.h>

static void ten(void) { mark(10); }

static char *const run_ten[] = {"tasks", "ten", NULL};

static void by_fork(void) {
	pid_t child = fork();
	if (child == 0)
		ten(), _exit(0);
	reap(child);
}

static void by_vfork(void) {
	pid_t child = vfork();
	if (child == 0)
		execv(args[0], run_ten), _exit(1);
	reap(child);
}

static void by_spawn(void) {
	pid_t child;
	MUST(posix_spawn(&child, args[0], NULL, NULL, run_ten, NULL) == 0);
	reap(child);
}

static int clone_main(void *arg) { return ten(), 0; }

static void clone_with(int flags) {
	static char stack[1 << 16] __attribute__((aligned(16)));
	reap(clone(clone_main, stack + sizeof stack, flags, NULL));
}

static void by_clone_sharing_memory(void) { clone_with(CLONE_VM | SIGCHLD); }
static void by_clone_without_signal(void) { clone_with(0); }
static void by_clone_untraced(void) { clone_with(CLONE_UNTRACED | SIGCHLD); }

static void by_clone3(void) {
	struct clone_args how = {.exit_signal = SIGCHLD};
	pid_t child = syscall(SYS_clone3, &how, sizeof how);
	if (child < 0)
		exit(UNSUPPORTED);
	if (child == 0)
		ten(), _exit(0);
	reap(child);
}

// The grandchild does its work after it has lost its parent.
static void by_daemon(void) {
	int go[2], done[2];
	char byte;
	MUST(pipe(go) == 0 && pipe(done) == 0);
	pid_t child = fork();
	if (child == 0) {
		if (fork() == 0 && setsid() > 0 && read(go[0], &byte, 1) == 1)
			ten();
		_exit(0);
	}
	reap(child);
	close(done[1]);
	MUST(write(go[1], "x", 1) == 1 && read(done[0], &byte, 1) == 0);
}

static void in_pid_namespace(void) {
	if (unshare(CLONE_NEWUSER | CLONE_NEWPID) < 0)
		exit(UNSUPPORTED);
	pid_t child = fork();
	if (child == 0)
		ten(), _exit(getpid() != 1);
	printf("%d\n", child);
	reap(child);
}

static void by_execveat(void) { syscall(SYS_execveat, open(args[0], O_PATH), "", run_ten, NULL, AT_EMPTY_PATH), exit(1); }

static void after_failed_exec(void) {
	REPEAT(3) execv("/no/such/program", run_ten);
	ten();
}

static void *sleep_for_ever(void *arg) {
	for (;;)
		pause();
	return NULL;
}

static void *exec_ten(void *arg) {
	mark(5);
	await_asleep(getpid());
	execv(args[0], run_ten);
	exit(1);
}

static void exec_in_thread(void) {
	spawn(sleep_for_ever, NULL);
	spawn(exec_ten, NULL);
	sleep_for_ever(NULL);
}

static void *outlive(void *first) {
	pthread_join((pthread_t)first, NULL);
	if (args[2])
		say("ready"), await_test();
	ten();
	exit(0);
}

static void first_thread_leaves(void) {
	spawn(outlive, (void *)pthread_self());
	syscall(SYS_exit, 0);
}

static _Atomic int marked;

static void *mark_and_sleep(void *arg) {
	mark(2);
	marked++;
	return sleep_for_ever(NULL);
}

static void exit_among_threads(void) {
	REPEAT(5) spawn(mark_and_sleep, NULL);
	while (marked < 5)
		usleep(200);
}

static void child_is_killed(void) {
	pid_t child = fork();
	if (child == 0)
		ten(), raise(SIGKILL);
	MUST(waitpid(child, NULL, 0) == child);
}

static void renamed(void) {
	pthread_t thread = spawn(mark_and_sleep, NULL);
	MUST(pthread_setname_np(thread, "by-another") == 0);
	prctl(PR_SET_NAME, "a) b\n\033[0m");
	while (!marked)
		usleep(200);
	ten();
}

// A process with a thread and a child that exist before the attach, and one of each made after.
static void *await_and_mark(void *go) {
	char byte;
	MUST(read(*(int *)go, &byte, 1) == 1);
	ten();
	return NULL;
}

static void household(void) {
	int go[2];
	pid_t children[2];
	pthread_t threads[2];
	MUST(pipe(go) == 0);
	REPEAT(2) {
		if ((children[i] = fork()) == 0)
			await_and_mark(go), _exit(0);
		threads[i] = spawn(await_and_mark, go);
		if (i == 0)
			mark(1000), say("ready"), await_test();
	}
	MUST(write(go[1], "xxxx", 4) == 4);
	REPEAT(2) reap(children[i]), pthread_join(threads[i], NULL);
}

MAIN(CASE(ten), CASE(by_fork), CASE(by_vfork), CASE(by_spawn), CASE(by_clone_sharing_memory),
     CASE(by_clone_without_signal), CASE(by_clone_untraced), CASE(by_clone3), CASE(by_daemon), CASE(in_pid_namespace),
     CASE(by_execveat), CASE(after_failed_exec), CASE(exec_in_thread), CASE(first_thread_leaves),
     CASE(exit_among_threads), CASE(child_is_killed), CASE(renamed), CASE(household))
