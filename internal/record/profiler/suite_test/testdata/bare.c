// A program without libc: one write and an exit. Built for i386, it calls getpid five times first.

#if defined(__i386__)
enum { EXIT = 1, WRITE = 4, GETPID = 20 };
static long call(long number, long a, long b, long c) {
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
	return number;
}
#elif defined(__x86_64__)
enum { EXIT = 60, WRITE = 1 };
static long call(long number, long a, long b, long c) {
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
}
#else
enum { EXIT = 93, WRITE = 64 };
static long call(long number, long a, long b, long c) {
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
}
#endif

void _start(void) {
#ifdef __i386__
	for (int i = 0; i < 5; i++)
		call(GETPID, 0, 0, 0);
	call(WRITE, -1, 0, 0);
#endif
	call(WRITE, 1, (long)"hello\n", 6);
	call(EXIT, 0, 0, 0);
}
