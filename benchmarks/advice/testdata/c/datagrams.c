// Sends equal datagrams to one peer. The fix lets the kernel cut one large one up.
#include "pair.h"
#include <netinet/udp.h>

enum { SIZE = 1200, AT_ONCE = 32, DATAGRAMS = 4000 * AT_ONCE };

int main(int argc, char **argv) {
	static char data[SIZE * AT_ONCE];
	struct sockaddr_in peer;
	int fixed = is_fixed(argc, argv), size = SIZE, fd = socket(AF_INET, SOCK_DGRAM, 0);
	bound_socket(SOCK_DGRAM, &peer);
	MUST(connect(fd, (void *)&peer, sizeof peer) == 0);
	MUST(!fixed || setsockopt(fd, SOL_UDP, UDP_SEGMENT, &size, sizeof size) == 0);
	for (int i = 0; i < DATAGRAMS; i += fixed ? AT_ONCE : 1)
		MUST(send(fd, data, fixed ? sizeof data : SIZE, 0) > 0); // blamed
}
