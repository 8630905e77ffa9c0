// A library that makes ten writes from a function named by the macro WRITER.
#include <unistd.h>

__attribute__((noipa)) static int WRITER(int fd) { return write(fd, "p", 1) == 1; }

void run(int fd) {
	for (int i = 0; i < 10 && WRITER(fd); i++) {
	}
}
