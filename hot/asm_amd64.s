#include "funcdata.h"
#include "textflag.h"

#define SYS_seccomp 317
#define SECCOMP_SET_MODE_FILTER 1

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func currentGoroutine() *goroutine
TEXT ·currentGoroutine(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET

// func answerOutsideScheduler(l *listener)
TEXT ·answerOutsideScheduler(SB), NOSPLIT, $8-8
	NO_LOCAL_POINTERS
	CALL runtime·entersyscall(SB)
	MOVQ l+0(FP), AX
	MOVQ AX, 0(SP)
	CALL ·answer(SB)
	CALL runtime·exitsyscall(SB)
	RET

// func installFilter(flags uintptr, program *unix.SockFprog, fd *int32) (errno unix.Errno)
TEXT ·installFilter(SB), NOSPLIT, $0-32
	MOVQ $SECCOMP_SET_MODE_FILTER, DI
	MOVQ flags+0(FP), SI
	MOVQ program+8(FP), DX
	MOVQ $SYS_seccomp, AX
	SYSCALL
	TESTQ AX, AX
	JS   failed
	MOVQ fd+16(FP), DX
	MOVL AX, (DX)
	XORL AX, AX

failed:
	NEGQ AX
	MOVQ AX, errno+24(FP)
	RET
