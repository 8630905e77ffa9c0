// Connects for each request. The fix keeps one connection.
#include "pair.h"

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv), client = -1, server = -1;
	struct sockaddr_in address;
	int listener = bound_socket(SOCK_STREAM, &address);
	MUST(listen(listener, 1) == 0);
	for (int request = 0; request < 4000; request++) {
		if (client < 0) {
			client = socket(AF_INET, SOCK_STREAM, 0);
			MUST(connect(client, (void *)&address, sizeof address) == 0); // blamed
			MUST((server = accept(listener, NULL, NULL)) >= 0);
		}
		char message[64] = "ping";
		MUST(write(client, message, 4) == 4 && read(server, message, sizeof message) == 4);
		MUST(write(server, message, 4) == 4 && read(client, message, sizeof message) == 4);
		if (!fixed) {
			close(server);
			close(client);
			client = -1;
		}
	}
}
