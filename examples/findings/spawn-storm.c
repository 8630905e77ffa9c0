// Runs a program to test each file. The fix makes the call itself.
#include "pair.h"

#include <spawn.h>

int main(int argc, char **argv) {
	char *command[] = {"test", "-r", "/etc/passwd", NULL};
	for (int i = 0; i < 300; i++) {
		pid_t child;
		int status;
		if (is_fixed(argc, argv)) {
			MUST(access(command[2], R_OK) == 0);
			continue;
		}
		MUST(posix_spawn(&child, "/usr/bin/test", NULL, NULL, command, environ) == 0); // blamed
		MUST(waitpid(child, &status, 0) == child && status == 0);
	}
}
