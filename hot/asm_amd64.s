#include "go_asm.h"
#include "textflag.h"

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func ticks() int64
TEXT ·ticks(SB), NOSPLIT, $0-8
	LFENCE
	RDTSC
	SHLQ $32, DX
	ORQ  DX, AX
	MOVQ AX, ret+0(FP)
	RET

// func storeRelease(word *atomic.Uint64, value uint64)
TEXT ·storeRelease(SB), NOSPLIT, $0-16
	MOVQ word+0(FP), AX
	MOVQ value+8(FP), BX
	MOVQ BX, (AX)
	RET

// func currentGoroutine() *goroutine
TEXT ·currentGoroutine(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET

// func installFilter(flags uintptr, program *unix.SockFprog, fd *int32) (errno unix.Errno)
TEXT ·installFilter(SB), NOSPLIT, $0-32
	MOVQ $const_setModeFilter, DI
	MOVQ flags+0(FP), SI
	MOVQ program+8(FP), DX
	MOVQ $const_sysSeccomp, AX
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

// IOCTL calls the listener, with the argument in DX.
#define IOCTL(request) \
	MOVQ R12, DI; \
	MOVL $request, SI; \
	MOVQ $const_sysIoctl, AX; \
	SYSCALL

// func answer(l *listener)
// BX holds l, and R12 its descriptor.
TEXT ·answer(SB), NOSPLIT, $0-8
	CALL runtime·entersyscall(SB)
	MOVQ l+0(FP), BX
	MOVL $1, listener_ready(BX)

await:
	LEAQ listener_nap(BX), DI
	XORL SI, SI
	MOVQ $const_sysNanosleep, AX
	SYSCALL
	MOVLQSX listener_fd(BX), R12
	CMPQ R12, $const_fdAwaited
	JEQ  await
	CMPQ R12, $const_fdAbandoned
	JEQ  leave
	MOVL R12, listener_poll(BX)
	MOVL R12, (listener_addFD+addFDRequest_srcFD)(BX)

	// Where the kernel can, the two threads then take turns on one CPU.
	MOVQ $const_syncWakeUp, DX
	IOCTL(const_notifSetFlags)

next:
	LEAQ listener_poll(BX), DI
	MOVQ $1, SI
	XORL DX, DX
	XORL R10, R10
	MOVQ $const_sysPpoll, AX
	SYSCALL
	CMPQ AX, $const_interrupted
	JEQ  next
	CMPQ AX, $1
	JNE  close
	MOVWLZX (listener_poll+const_pollRevents)(BX), AX
	TESTL $const_pollEnd, AX
	JNE  close
	TESTL $const_pollIn, AX
	JEQ  next

	// The kernel insists on a zeroed buffer.
	LEAQ listener_request(BX), DI
	MOVQ DI, DX
	MOVQ $(notification__size/8), CX
	XORL AX, AX
	REP; STOSQ
	IOCTL(const_notifRecv)
	TESTQ AX, AX
	JNE  next  // a signal withdrew the call; it will be made again
	MOVQ (listener_request+notification_id)(BX), AX
	MOVQ AX, (listener_addFD+addFDRequest_id)(BX)
	MOVQ AX, (listener_response+notificationResponse_id)(BX)

	MOVL (listener_request+notification_tid)(BX), AX
	CMPL AX, listener_tid(BX)
	JNE  release
	CMPB listener_counting(BX), $0
	JEQ  release

secure:
	LEAQ listener_addFD(BX), DX
	IOCTL(const_notifAddFD)
	CMPQ AX, $const_interrupted
	JEQ  secure
	CMPQ AX, $const_withdrawn
	JEQ  release
	CMPQ AX, $const_overtaken
	JEQ  release

	// The site: R8 number, R9 ip, R10 switchedAt, R11 state.
	MOVLQSX (listener_request+notification_number)(BX), R8
	MOVQ (listener_request+notification_ip)(BX), R9
	MOVQ listener_g(BX), AX
	XORL R10, R10
	XORL R11, R11
	CMPQ goroutine_savedSP(AX), $0
	JEQ  2(PC)
	MOVQ goroutine_savedPC(AX), R10
	CMPQ goroutine_syscallSP(AX), $0
	JEQ  2(PC)
	ORL  $const_inSyscall, R11
	CMPQ goroutine_stackGuard(AX), $const_stackPreempt
	JNE  2(PC)
	ORL  $const_flagged, R11

	MOVQ listener_sites(BX), DI
	MOVQ listener_used(BX), CX

search:
	TESTQ CX, CX
	JEQ  absent
	CMPQ R8, site_number(DI)
	JNE  other
	CMPQ R9, site_ip(DI)
	JNE  other
	CMPQ R10, site_switchedAt(DI)
	JNE  other
	CMPQ R11, site_state(DI)
	JNE  other
	INCQ site_count(DI)
	JMP  release

other:
	ADDQ $site__size, DI
	DECQ CX
	JMP  search

absent:
	CMPQ listener_used(BX), $const_maxSites
	JEQ  release
	INCQ listener_used(BX)
	MOVQ R8, site_number(DI)
	MOVQ R9, site_ip(DI)
	MOVQ R10, site_switchedAt(DI)
	MOVQ R11, site_state(DI)
	MOVQ $1, site_count(DI)

release:
	LEAQ listener_response(BX), DX
	IOCTL(const_notifSend)
	CMPQ AX, $const_interrupted
	JEQ  release
	JMP  next

close:
	MOVQ R12, DI
	MOVQ $const_sysClose, AX
	SYSCALL

leave:
	CALL runtime·exitsyscall(SB)
	RET
