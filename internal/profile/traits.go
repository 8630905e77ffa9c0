package profile

// The traits that collectors count for each site. Their values are stored in saved profiles.
const (
	// TraitSmall is a write of at most SmallBytes, or a read that asked for so few and got them all,
	// or a getrandom of at most SmallRandomBytes.
	TraitSmall Trait = "small"
	// TraitAckDelay is a read or poll that got something after waiting about as long as TCP delays an ACK.
	TraitAckDelay Trait = "ack-delay"
	// TraitWide is a poll or select that was handed at least WideDescriptors.
	TraitWide Trait = "wide"
	// TraitRepeated is a read or write that followed the same call on the same descriptor at once.
	TraitRepeated Trait = "repeated"
	// TraitForwarded is a write of the very buffer and length that the thread had just read.
	TraitForwarded Trait = "forwarded"
	// TraitFoundNothing is a poll, yield or non-blocking read that came back empty without waiting.
	TraitFoundNothing Trait = "found-nothing"
	// TraitShortTimeout is a sleep or wait of at most ShortTimeoutNS that ran out.
	TraitShortTimeout Trait = "short-timeout"
	// TraitShortWait is a futex wait that was woken, or found its word changed, within ShortWaitNS.
	TraitShortWait Trait = "short-wait"
	// TraitLockWait is a futex wait on a word that reads "locked, with waiters" in glibc and Rust.
	TraitLockWait Trait = "lock-wait"
	// TraitWake is a futex call that wakes waiters.
	TraitWake Trait = "wake"
	// TraitVDSOClock is a read of a clock that the vDSO can serve.
	TraitVDSOClock Trait = "vdso-clock"
	// TraitReleased is an munmap, madvise or brk that gave pages back.
	TraitReleased Trait = "released"
	// TraitRemapped is a fault, or a new mapping, at an address that the process had given back.
	TraitRemapped Trait = "remapped"
	// TraitFileBacked is a fault on, or a mapping of, a file.
	TraitFileBacked Trait = "file-backed"
	// TraitWritable is an open for writing.
	TraitWritable Trait = "writable"
	// TraitFiltered is a call that ran a seccomp filter, as one that the kernel's cache allows does not.
	TraitFiltered Trait = "filtered"
	// TraitRestarted is a call that a signal cut short with one of the kernel's restart codes.
	TraitRestarted Trait = "restarted"
	// TraitNotResumed is such a call that then fails with EINTR, since the handler lacks SA_RESTART.
	TraitNotResumed Trait = "not-resumed"
	// TraitInterruptedBy is followed by the name of the signal that cut a call short.
	TraitInterruptedBy Trait = "interrupted-by:"
)

// The limits that the traits refer to.
const (
	SmallBytes       = 512
	ShortTimeoutNS   = 10_000_000
	ShortWaitNS      = 1_000_000
	WideDescriptors  = 64
	SmallRandomBytes = 64
	// Linux delays an ACK by 40 ms, rounded up to its tick.
	LeastAckDelayNS, MostAckDelayNS = 36_000_000, 52_000_000
)

// Kinds of Object beside those of descriptors.
const (
	ObjectPath  = "path"  // as the call spelled it
	ObjectPeer  = "peer"  // the address given to connect
	ObjectFutex = "futex" // "0xADDRESS in PID"
)

// Other names the site, object or thread name that stands for those which a full table could not hold.
// In an object's name it replaces only what they do not share: "127.0.0.1:6379->(other)".
const Other = "(other)"

// UnreadablePath names a path that lay in memory which the collector could not read.
const UnreadablePath = "unreadable"

// UnknownDirectory starts a path that was relative to a descriptor which the collector could not name.
const UnknownDirectory = "(a directory)"
