// Compiles rules with libseccomp, as the runtimes do, and writes the filter to stdout.
//
//   export known NAME...             prints the names that this libseccomp knows
//   export LEVEL DEFAULT ARCH...     reads lines of NAME ACTION N (INDEX OP VALUE VALUE_TWO)*N
#include <inttypes.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int rc, const char *what) {
	if (rc < 0) {
		fprintf(stderr, "%s: %s\n", what, strerror(-rc));
		exit(1);
	}
}

int main(int argc, char **argv) {
	if (strcmp(argv[1], "known") == 0) {
		for (int i = 2; i < argc; i++)
			if (seccomp_syscall_resolve_name(argv[i]) != __NR_SCMP_ERROR)
				puts(argv[i]);
		return 0;
	}

	// In the order of policy.Op.
	static const enum scmp_compare ops[] = {SCMP_CMP_EQ, SCMP_CMP_NE, SCMP_CMP_LT, SCMP_CMP_LE,
						SCMP_CMP_GT, SCMP_CMP_GE, SCMP_CMP_MASKED_EQ};
	uint32_t fallback = strtoul(argv[2], NULL, 10), action, count;
	scmp_filter_ctx ctx = seccomp_init(fallback);
	check(seccomp_attr_set(ctx, SCMP_FLTATR_CTL_OPTIMIZE, atoi(argv[1])), "layout");
	check(seccomp_arch_remove(ctx, SCMP_ARCH_NATIVE), "native");
	for (int i = 3; i < argc; i++)
		check(seccomp_arch_add(ctx, seccomp_arch_resolve_name(argv[i])), argv[i]);

	char name[64];
	while (scanf("%63s %u %u", name, &action, &count) == 3) {
		struct scmp_arg_cmp tests[6];
		for (unsigned i = 0, op; i < count; i++) {
			if (scanf("%u %u %" SCNu64 " %" SCNu64, &tests[i].arg, &op, &tests[i].datum_a, &tests[i].datum_b) != 4)
				return 2;
			tests[i].op = ops[op];
		}
		int nr = seccomp_syscall_resolve_name(name);
		if (action != fallback && nr != __NR_SCMP_ERROR)
			check(seccomp_rule_add_array(ctx, action, nr, count, tests), name);
	}
	check(seccomp_export_bpf(ctx, 1), "export");
}
