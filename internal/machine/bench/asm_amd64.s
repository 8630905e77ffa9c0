#include "textflag.h"

// func readCycles(n int) uint64
TEXT ·readCycles(SB), NOSPLIT, $0-16
	MOVQ n+0(FP), CX
again:
	RDTSC
	DECQ CX
	JNZ  again
	SHLQ $32, DX
	ORQ  DX, AX
	MOVQ AX, ret+8(FP)
	RET

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	INCQ ·signalsHandled(SB)
	RET

TEXT restorer<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ $15, AX // rt_sigreturn
	SYSCALL
	INT  $3

// func signalCode() (handler, restorer uintptr)
TEXT ·signalCode(SB), NOSPLIT, $0-16
	LEAQ handler<>(SB), AX
	MOVQ AX, handler+0(FP)
	LEAQ restorer<>(SB), AX
	MOVQ AX, restorer+8(FP)
	RET
