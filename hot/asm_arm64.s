#include "go_asm.h"
#include "textflag.h"

// func pause()
// YIELD does nothing on most cores; ISB holds the pipeline for some cycles.
TEXT ·pause(SB), NOSPLIT, $0-0
	ISB $15
	RET

// func ticks() int64
TEXT ·ticks(SB), NOSPLIT, $0-8
	ISB  $15
	MRS  CNTVCT_EL0, R0
	MOVD R0, ret+0(FP)
	RET

// func storeRelease(word *atomic.Uint64, value uint64)
TEXT ·storeRelease(SB), NOSPLIT, $0-16
	MOVD word+0(FP), R0
	MOVD value+8(FP), R1
	STLR R1, (R0)
	RET

// func currentGoroutine() *goroutine
TEXT ·currentGoroutine(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET

// func installFilter(flags uintptr, program *unix.SockFprog, fd *int32) (errno unix.Errno)
TEXT ·installFilter(SB), NOSPLIT, $0-32
	MOVD  $const_setModeFilter, R0
	MOVD  flags+0(FP), R1
	MOVD  program+8(FP), R2
	MOVD  $const_sysSeccomp, R8
	SVC
	TBNZ  $63, R0, failed
	MOVD  fd+16(FP), R2
	STLRW R0, (R2)
	MOVD  ZR, R0

failed:
	NEG  R0, R0
	MOVD R0, errno+24(FP)
	RET

// IOCTL calls the listener, with the argument in R2.
#define IOCTL(request) \
	MOVD R20, R0; \
	MOVD $request, R1; \
	MOVD $const_sysIoctl, R8; \
	SVC

// func answer(l *listener)
// R19 holds l, and R20 its descriptor.
TEXT ·answer(SB), NOSPLIT, $0-8
	BL   runtime·entersyscall(SB)
	MOVD l+0(FP), R19
	MOVD $1, R0
	MOVW R0, listener_ready(R19)

await:
	ADD  $listener_nap, R19, R0
	MOVD ZR, R1
	MOVD $const_sysNanosleep, R8
	SVC
	MOVW listener_fd(R19), R20
	CMP  $const_fdAwaited, R20
	BEQ  await
	CMP  $const_fdAbandoned, R20
	BEQ  leave
	MOVW R20, listener_poll(R19)
	MOVW R20, (listener_addFD+addFDRequest_srcFD)(R19)

	// Where the kernel can, the two threads then take turns on one CPU.
	MOVD $const_syncWakeUp, R2
	IOCTL(const_notifSetFlags)

next:
	ADD   $listener_poll, R19, R0
	MOVD  $1, R1
	MOVD  ZR, R2
	MOVD  ZR, R3
	MOVD  $const_sysPpoll, R8
	SVC
	CMP   $const_interrupted, R0
	BEQ   next
	CMP   $1, R0
	BNE   close
	MOVHU (listener_poll+const_pollRevents)(R19), R0
	TST   $const_pollEnd, R0
	BNE   close
	TST   $const_pollIn, R0
	BEQ   next

	// The kernel insists on a zeroed buffer.
	ADD  $listener_request, R19, R2
	MOVD $notification__size, R0

zero:
	SUB  $8, R0
	MOVD ZR, (R2)(R0)
	CBNZ R0, zero
	IOCTL(const_notifRecv)
	CBNZ R0, next // a signal withdrew the call; it will be made again
	MOVD (listener_request+notification_id)(R19), R0
	MOVD R0, (listener_addFD+addFDRequest_id)(R19)
	MOVD R0, (listener_response+notificationResponse_id)(R19)

	MOVWU (listener_request+notification_tid)(R19), R0
	MOVWU listener_tid(R19), R1
	CMP   R0, R1
	BNE   release
	MOVBU listener_counting(R19), R0
	CBZ   R0, release

secure:
	ADD $listener_addFD, R19, R2
	IOCTL(const_notifAddFD)
	CMP $const_interrupted, R0
	BEQ secure
	CMP $const_withdrawn, R0
	BEQ release
	CMP $const_overtaken, R0
	BEQ release

	// The site: R4 number, R5 ip, R6 switchedAt, R7 state.
	MOVW (listener_request+notification_number)(R19), R4
	MOVD (listener_request+notification_ip)(R19), R5
	MOVD listener_g(R19), R0
	MOVD ZR, R6
	MOVD ZR, R7
	MOVD goroutine_savedSP(R0), R1
	CBZ  R1, 2(PC)
	MOVD goroutine_savedPC(R0), R6
	MOVD goroutine_syscallSP(R0), R1
	CBZ  R1, 2(PC)
	ORR  $const_inSyscall, R7
	MOVD goroutine_stackGuard(R0), R1
	CMP  $const_stackPreempt, R1
	BNE  2(PC)
	ORR  $const_flagged, R7

	MOVD listener_sites(R19), R2
	MOVD listener_used(R19), R3

search:
	CBZ  R3, absent
	MOVD site_number(R2), R0
	CMP  R0, R4
	BNE  other
	MOVD site_ip(R2), R0
	CMP  R0, R5
	BNE  other
	MOVD site_switchedAt(R2), R0
	CMP  R0, R6
	BNE  other
	MOVD site_state(R2), R0
	CMP  R0, R7
	BNE  other
	MOVD site_count(R2), R0
	ADD  $1, R0
	MOVD R0, site_count(R2)
	B    release

other:
	ADD $site__size, R2
	SUB $1, R3
	B   search

absent:
	MOVD listener_used(R19), R0
	CMP  $const_maxSites, R0
	BEQ  release
	ADD  $1, R0
	MOVD R0, listener_used(R19)
	MOVD R4, site_number(R2)
	MOVD R5, site_ip(R2)
	MOVD R6, site_switchedAt(R2)
	MOVD R7, site_state(R2)
	MOVD $1, R0
	MOVD R0, site_count(R2)

release:
	ADD $listener_response, R19, R2
	IOCTL(const_notifSend)
	CMP $const_interrupted, R0
	BEQ release
	B   next

close:
	MOVD R20, R0
	MOVD $const_sysClose, R8
	SVC

leave:
	BL runtime·exitsyscall(SB)
	RET
