// A server with a thread for each connection, which answers every read as redis answers PING.
#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *answer(void *connection)
{
	char request[512];
	while (read((long)connection, request, sizeof request) > 0 && write((long)connection, "+PONG\r\n", 7) > 0)
		;
	close((long)connection);
	return 0;
}

int main(int count, char **words)
{
	struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, sizeof address) || listen(listener, 64))
		return 1;
	for (pthread_t thread;; pthread_detach(thread))
		pthread_create(&thread, 0, answer, (void *)(long)accept(listener, 0, 0));
}
