// Sends a header and a body, then waits in poll for the reply. The fix is TCP_NODELAY.
#include "pair.h"
#include <netinet/tcp.h>

int main(int argc, char **argv) {
	struct sockaddr_in peer = {AF_INET, htons(atoi(getenv("PEER"))), {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = is_fixed(argc, argv);
	MUST(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 && connect(fd, (void *)&peer, sizeof peer) == 0);
	for (int i = 0; i < 20; i++) {
		char reply[64];
		MUST(write(fd, "get ", 4) == 4); // blamed
		MUST(write(fd, "item\n", 5) == 5); // blamed
		MUST(poll(&(struct pollfd){fd, POLLIN}, 1, -1) == 1 && read(fd, reply, sizeof reply) > 0);
	}
}
