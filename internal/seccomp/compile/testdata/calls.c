// Makes calls under a filter and prints what became of each: an errno, or "killed".
//
//   calls FILTER < lines of: IS_I386 NR A0 ... A5
//
// No call takes place. A second filter gives every one to a tracer that is not there, so those
// that the first lets through fail with ENOSYS.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_CALLS 10000
#define PASSWORD 0x7e57ab1e

static struct { unsigned long i386, nr, a[6]; } calls[MAX_CALLS];
static struct sock_filter tested[BPF_MAXINSNS];
static struct sock_filter guard[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PASSWORD, 0, 1),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
};

static long make(int i) {
	unsigned long *a = calls[i].a;
#ifdef __x86_64__
	if (calls[i].i386) {
		long ret;
		__asm__ volatile("xchg %7, %%rbp; int $0x80; xchg %7, %%rbp"
				 : "=a"(ret)
				 : "0"(calls[i].nr), "b"(a[0]), "c"(a[1]), "d"(a[2]), "S"(a[3]), "D"(a[4]), "r"(a[5])
				 : "r8", "r9", "r10", "r11", "memory");
		return -(int)ret;
	}
#endif
	return syscall(calls[i].nr, a[0], a[1], a[2], a[3], a[4], a[5]) == -1 ? errno : 0;
}

int main(int argc, char **argv) {
	FILE *file = fopen(argv[1], "r");
	struct sock_fprog first = {sizeof guard / sizeof *guard, guard};
	struct sock_fprog second = {fread(tested, sizeof *tested, BPF_MAXINSNS, file), tested};
	int n = 0;
	for (unsigned long *a; a = calls[n].a, scanf("%lu %lu %lu %lu %lu %lu %lu %lu", &calls[n].i386, &calls[n].nr,
						     a, a + 1, a + 2, a + 3, a + 4, a + 5) == 8;)
		n++;
	volatile struct { int next; long result[MAX_CALLS]; } *shared =
		mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);

	do {
		if (fork() == 0) {
			syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &first);
			if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &second, 0, 0, (long)PASSWORD) != 0)
				syscall(SYS_exit_group, 3, 0, 0, 0, 0, (long)PASSWORD);
			for (; shared->next < n; shared->next++)
				shared->result[shared->next] = make(shared->next);
			*(volatile int *)NULL = 0; // the one way out that no filter can refuse
		}
		int status;
		wait(&status);
		if (WIFEXITED(status))
			return WEXITSTATUS(status); // the kernel refused the filter
		if (shared->next < n)
			shared->result[shared->next++] = WTERMSIG(status) == SIGSYS ? -1 : -2;
	} while (shared->next < n);

	for (int i = 0; i < n; i++)
		if (shared->result[i] < 0)
			puts(shared->result[i] == -1 ? "killed" : "crashed");
		else
			printf("%ld\n", shared->result[i]);
}
