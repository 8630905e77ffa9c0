// Waits and stalls in the way that its first argument names.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define MUST(holds) ((holds) ? (void)0 : (perror(#holds), exit(1)))
enum { EXCHANGES = 10, DELAY_US = 30000 };

static long cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEEP static void rebuild(void)
{
	for (long began = cpu_ms(); cpu_ms() - began < 150;)
		for (volatile int i = 0; i < 500000; i++)
			;
}

static void serve(int listener)
{
	prctl(PR_SET_NAME, "downstream");
	char byte;
	for (int c = accept(listener, 0, 0); read(c, &byte, 1) == 1;) {
		usleep(DELAY_US); // line:delay
		MUST(write(c, "r", 1) == 1);
	}
	_exit(0);
}

// ask HOW FAMILY [old]: the connection is made before "ready" if it is to be an old one.
KEEP static void ask(char **words)
{
	struct sockaddr_in tcp = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_un local = {AF_UNIX};
	int is_tcp = !strcmp(words[1], "tcp");
	struct sockaddr *address = is_tcp ? (void *)&tcp : (void *)&local;
	socklen_t size = is_tcp ? sizeof tcp : 3 + sprintf(local.sun_path + 1, "waits-%d", getpid());
	int listener = socket(address->sa_family, SOCK_STREAM, 0);
	MUST(!bind(listener, address, size) && !listen(listener, 1) && !getsockname(listener, address, &size));
	if (!fork())
		serve(listener);
	close(listener);
	int c = socket(address->sa_family, SOCK_STREAM, 0), epoll = epoll_create1(0);
	struct epoll_event event = {EPOLLIN};
	MUST(!connect(c, address, size) && !epoll_ctl(epoll, EPOLL_CTL_ADD, c, &event));
	if (words[2]) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	for (int i = 0; i < EXCHANGES; i++) {
		char byte;
		MUST(write(c, "q", 1) == 1); // line:request
		if (!strcmp(words[0], "poll"))
			poll(&(struct pollfd){c, POLLIN}, 1, -1);
		if (!strcmp(words[0], "epoll"))
			epoll_wait(epoll, &event, 1, -1);
		MUST(read(c, &byte, 1) == 1);
	}
	if (words[2]) {
		puts("done");
		fflush(stdout);
		getchar();
	}
	close(c);
	wait(0);
}

static int sent_to(struct sockaddr_in *server)
{
	int c = socket(AF_INET, SOCK_STREAM, 0);
	MUST(!connect(c, (void *)server, sizeof *server) && write(c, "q", 1) == 1);
	return c;
}

KEEP static void *by_read(void *c) { return (void *)read((long)c, &c, 1); }
KEEP static void *by_poll(void *c) { return (void *)(long)poll(&(struct pollfd){(long)c, POLLIN}, 1, -1); }
KEEP static void *subscriber(void *c) { return (void *)read((long)c, &c, 1); }

// Three requests are never answered, and no thread waits for the last. A fourth has had its answer.
static void hang(void)
{
	struct sockaddr_in server = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	MUST(!bind(listener, (void *)&server, sizeof server) && !listen(listener, 8) && !getsockname(listener, (void *)&server, &(socklen_t){sizeof server}));
	char byte;
	long answered = sent_to(&server);
	MUST(write(accept(listener, 0, 0), "r", 1) == 1 && read(answered, &byte, 1) == 1);
	pthread_t thread;
	pthread_create(&thread, 0, subscriber, (void *)answered);
	pthread_create(&thread, 0, by_read, (void *)(long)sent_to(&server));
	pthread_create(&thread, 0, by_poll, (void *)(long)sent_to(&server));
	sent_to(&server);
	usleep(100000);
	puts("ready");
	fflush(stdout);
	getchar();
}

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static volatile int taken;

static void *janitor(void *unused)
{
	prctl(PR_SET_NAME, "janitor");
	pthread_mutex_lock(&cache);
	taken = 1;
	rebuild();
	pthread_mutex_unlock(&cache); // line:unlock
	return unused;
}

// One turn of an event loop, which is long for the reason given.
KEEP static void turn(const char *reason)
{
	pthread_t holder;
	int epoll = epoll_create1(0);
	struct epoll_event event;
	if (!strcmp(reason, "fork")) {
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
		MUST(mmap(0, 1L << 29, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
	}
	if (!strcmp(reason, "lock"))
		pthread_create(&holder, 0, janitor, 0);
	do
		epoll_wait(epoll, &event, 1, 2); // line:idle
	while (!strcmp(reason, "lock") && !taken);
	if (!strcmp(reason, "cpu"))
		rebuild();
	if (!strcmp(reason, "fork") && !fork())
		_exit(0);
	pthread_mutex_lock(&cache); // line:lock
	epoll_wait(epoll, &event, 1, 0);
}

static void *doze(void *extra)
{
	for (;;)
		usleep(20000 + (long)extra * 137);
}

int main(int count, char **words)
{
	if (!strcmp(words[1], "ask"))
		ask(words + 2);
	if (!strcmp(words[1], "turn"))
		turn(words[2]);
	if (!strcmp(words[1], "hang"))
		hang();
	if (!strcmp(words[1], "batch"))
		rebuild();
	if (!strcmp(words[1], "wide")) {
		static struct pollfd many[900];
		for (int i = 0, ends[2] = {-1}; i < 900; i++)
			many[i] = (struct pollfd){ends[0] >= 0 || !pipe(ends) ? ends[0] : -1, POLLIN};
		for (long began = cpu_ms(); cpu_ms() - began < 150;)
			poll(many, 900, 0);
	}
	if (!strcmp(words[1], "doze")) {
		pthread_t thread;
		for (long i = 0; i < 150; i++)
			pthread_create(&thread, 0, doze, (void *)i);
		puts("ready");
		fflush(stdout);
		getchar();
	}
	return 0;
}
