// Makes a hot call under a filter that tests its argument. The fix allows the call outright.
#include "pair.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

enum { TESTS = 200 };

int main(int argc, char **argv) {
	struct sock_filter code[2 * TESTS + 5], *next = code;
	const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	// The filter tests the first argument of one call, which after the fix is not the hot one.
	int tested = is_fixed(argc, argv) ? SYS_personality : SYS_getpgid;
	*next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
	*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, tested, 1, 0);
	*next++ = allow;
	*next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
	for (int i = 1; i <= TESTS; i++) {
		*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, i, 0, 1);
		*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
	}
	*next++ = allow;
	struct sock_fprog filter = {next - code, code};
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	for (int i = 0; i < 300000; i++)
		MUST(getpgid(0) >= 0); // blamed
}
