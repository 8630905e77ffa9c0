#include "funcdata.h"
#include "textflag.h"

#define SYS_seccomp 277
#define SECCOMP_SET_MODE_FILTER 1

// func pause()
// YIELD does nothing on most cores; ISB holds the pipeline for some cycles.
TEXT ·pause(SB), NOSPLIT, $0-0
	ISB $15
	RET

// func currentGoroutine() *goroutine
TEXT ·currentGoroutine(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET

// func answerOutsideScheduler(l *listener)
TEXT ·answerOutsideScheduler(SB), NOSPLIT, $8-8
	NO_LOCAL_POINTERS
	BL   runtime·entersyscall(SB)
	MOVD l+0(FP), R0
	MOVD R0, 8(RSP)
	BL   ·answer(SB)
	BL   runtime·exitsyscall(SB)
	RET

// func installFilter(flags uintptr, program *unix.SockFprog, fd *int32) (errno unix.Errno)
TEXT ·installFilter(SB), NOSPLIT, $0-32
	MOVD $SECCOMP_SET_MODE_FILTER, R0
	MOVD flags+0(FP), R1
	MOVD program+8(FP), R2
	MOVD $SYS_seccomp, R8
	SVC
	TBNZ $63, R0, failed
	MOVD fd+16(FP), R2
	STLRW R0, (R2)
	MOVD ZR, R0

failed:
	NEG  R0, R0
	MOVD R0, errno+24(FP)
	RET
