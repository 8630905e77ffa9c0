package matrix

import "strings"

// A suite is some of one package's tests, each named as -run takes it.
type suite struct {
	pkg   string
	tests []string
}

func (s suite) pattern() string { return strings.Join(s.tests, "|") }

// Starting eBPF takes an emulated kernel's verifier several seconds, and ptrace next to nothing.
// So eBPF runs the cases that depend most on the kernel or the architecture, and ptrace more.
// Tests that only spin or stress are left out.
var suites = []suite{
	{"internal/record/profiler/suite_test", []string{
		// On both backends.
		"NoCallOfTheLauncher", "ABIIsDecided", "SignalRaised", "CallsThatSeccompRefuses",
		"RestartsAreNoErrors", "RingOperations", "FaultsMatch", "SecondThreadCallsExec",
		"AttachTakesThreads", "CallThatOutlasts", "SleepIsWaiting", "TargetInAPIDNamespace",
		"CallingLinesThroughLibc/./one_thread-fomit", "FramesBetween/./through_signal", "GoLines/./stripped-pie",

		"CountsOfEachThread/ebpf", "PeerOfAConnection/ebpf", "TwoCapabilities",

		"HandledSignals/ptrace", "UnknownCall/ptrace", "IgnoredSignals/ptrace", "StatusIsTheCommands/ptrace", "CommandRunsAsItDoesAlone/ptrace", "JobControl/ptrace",
		"StoppedTarget/ptrace", "TargetOutlives/ptrace", "EveryWayToMakeAProcess/ptrace", "ChildThatRefuses/ptrace",
		"EveryWayToExec/ptrace", "ThreadsThatEnd/ptrace", "ThreadsHaveTheirLastNames/ptrace", "AttachAfterTheFirst/ptrace",
		"RingtollInAPIDNamespace/ptrace", "EachImageAtOneAddress/ptrace", "BinaryChanges/ptrace", "FramesBetween/ptrace",
		"StrippedProgram/ptrace", "PathInAnUntouchedPage/ptrace",
	}},
	{"internal/record/stream", []string{"FileCallsAreDecoded", "NetworkCallsAreDecoded"}},
	{"internal/record/watch", []string{"CleanLoopPasses", "EachSinFails/./touch"}},
	{"uring", []string{
		"EachOperation", "IdleStream", "Fsync", "CloseTakes", "Depth", "FallsBack", "FileMatchesModel/batched",
		"KeepsAMessage", "OutliveTheirThread", "AcceptAndConnect", "OpenAndClose", "ChainMatchesModel/batched", "ChainedSend", "CancelInAChain", "Registered",
	}},
	// The guests' kernels have veth only as a module, so these use a private loopback.
	{"xdp", []string{"EchoWith/loopback", "TakesOnly/loopback", "EtherType", "EveryLoss/loopback"}},
	{"datagram", []string{"EveryModeMatches", "ConnectedSocket"}},
	{"hot", []string{
		"CountIsExact$", "Blocking", "OtherThreads", "FaultsAreExact", "PanicAnd", "WhereSeccomp", "PinAnd", "Alloc",
		"DeadlineMakesNo", "DeadlineIsNever", "QueueIsFull", "WriteStays",
	}},
}

// glance is enough for a kernel between the oldest and the host's: each eBPF program loads and counts.
var glance = []suite{
	{"internal/record/profiler/suite_test", []string{"CountsOfEachThread/ebpf", "RingOperations/ebpf", "SleepIsWaiting/ebpf"}},
	{"internal/record/stream", []string{"FileCallsAreDecoded"}},
	{"internal/record/watch", []string{"EachSinFails/./touch"}},
}
