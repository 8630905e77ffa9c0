#include "textflag.h"

// func readCycles(n int) uint64
TEXT ·readCycles(SB), NOSPLIT, $0-16
	MOVD n+0(FP), R1
again:
	MRS  CNTVCT_EL0, R0
	SUBS $1, R1
	BNE  again
	MOVD R0, ret+8(FP)
	RET

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·signalsHandled(SB), R0
	MOVD (R0), R1
	ADD  $1, R1
	MOVD R1, (R0)
	RET

TEXT restorer<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $139, R8 // rt_sigreturn
	SVC
	UNDEF

// func signalCode() (handler, restorer uintptr)
TEXT ·signalCode(SB), NOSPLIT, $0-16
	MOVD $handler<>(SB), R0
	MOVD R0, handler+0(FP)
	MOVD $restorer<>(SB), R0
	MOVD R0, restorer+8(FP)
	RET
