// An i386 program without a libc, which passes 64-bit numbers in pairs of registers and has 32-bit structures.
enum { EXIT = 1, WRITEV = 146, LLSEEK = 140, NANOSLEEP = 162, PREAD64 = 180, FTRUNCATE64 = 194, FSTAT64 = 197, MEMFD_CREATE = 356 };

static int call(int number, int a, int b, int c, int d, int e) {
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e) : "memory");
	return number;
}

void _start(void) {
	char room[128] = {1};
	int fd = call(MEMFD_CREATE, (int)"m", 0, 0, 0, 0);
	call(WRITEV, fd, (int)(int[]){(int)"ab", 2, (int)"c", 1}, 2, 0, 0);
	call(FTRUNCATE64, fd, 7, 1, 0, 0);
	call(PREAD64, fd, (int)room, 1, 7, 1);
	call(LLSEEK, fd, 1, 7, (int)room, 0);
	call(FSTAT64, fd, (int)room, 0, 0, 0);
	call(NANOSLEEP, (int)(int[]){0, 1000}, 0, 0, 0, 0);
	call(EXIT, 0, 0, 0, 0, 0);
}
