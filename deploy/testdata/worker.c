// Makes as many getsid calls as each line of its input says, and answers each line. With an
// argument, it instead asks a peer of its own, which takes 20 ms to reply, for ever.
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((noinline)) static void work(long calls) {
	while (calls-- > 0) getsid(0);
}

__attribute__((noinline)) static int ask(int peer) {
	char byte = 0;
	return write(peer, &byte, 1) == 1 && read(peer, &byte, 1) == 1;
}

static int converse(void) {
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) || getsockname(listener, (void *)&address, &size)) return 1;
	if (fork() == 0) {
		prctl(PR_SET_NAME, "server");
		char byte;
		for (int client = accept(listener, NULL, NULL); read(client, &byte, 1) == 1;) {
			for (int i = 0; i < 2; i++) usleep(10000);
			if (write(client, &byte, 1) != 1) break;
		}
		return 0;
	}
	int peer = socket(AF_INET, SOCK_STREAM, 0);
	if (connect(peer, (void *)&address, size)) return 1;
	while (ask(peer)) access("/nowhere", F_OK);
	return 1;
}

int main(int argc, char **argv) {
	if (argc > 1) return converse();
	setlinebuf(stdout);
	for (long calls; scanf("%ld", &calls) == 1; puts("done")) work(calls);
}
