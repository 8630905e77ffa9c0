// Sends datagrams, one call each. The fix is sendmmsg.
#include "pair.h"

enum { BATCH = 32 };

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	struct sockaddr_in sink, source;
	bound_socket(SOCK_DGRAM, &sink);
	int fd = bound_socket(SOCK_DGRAM, &source);
	MUST(connect(fd, (void *)&sink, sizeof sink) == 0);

	static char metric[600];
	struct iovec piece = {metric, sizeof metric};
	struct mmsghdr batch[BATCH];
	for (int i = 0; i < BATCH; i++)
		batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}};
	for (int round = 0; round < 4000; round++)
		if (fixed)
			MUST(sendmmsg(fd, batch, BATCH, 0) == BATCH);
		else
			for (int i = 0; i < BATCH; i++)
				MUST(sendmsg(fd, &batch[i].msg_hdr, 0) > 0); // blamed
}
