package policy

import (
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// The filter flags that change what `exec` does.
const (
	FlagSpecAllow = "SECCOMP_FILTER_FLAG_SPEC_ALLOW"
	FlagLog       = "SECCOMP_FILTER_FLAG_LOG"
)

const (
	flagSynchronize  = "SECCOMP_FILTER_FLAG_TSYNC"
	flagWaitKillable = "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV"
)

// The words that a profile may use.
var (
	filterFlags = []string{FlagSpecAllow, FlagLog, flagSynchronize, flagWaitKillable}

	actionNames = prefixed("SCMP_ACT_", "ALLOW ERRNO KILL KILL_THREAD KILL_PROCESS TRAP TRACE LOG NOTIFY")
	actionKinds = []filter.Action{
		filter.Allow, filter.Errno, filter.KillThread, filter.KillThread, filter.KillProcess,
		filter.Trap, filter.Trace, filter.Log, filter.Notify,
	}

	// opNames is indexed by Op.
	opNames = prefixed("SCMP_CMP_", "EQ NE LT LE GT GE MASKED_EQ")

	// architectures starts with those that have an abi.ABI, in its order.
	architectures = append(prefixed("SCMP_ARCH_",
		"X86_64 X86 X32 AARCH64 ARM MIPSEL MIPSEL64 MIPSEL64N32 PPC64LE RISCV64 LOONGARCH64 SH NATIVE"), bigEndian...)
	bigEndian = prefixed("SCMP_ARCH_", "MIPS MIPS64 MIPS64N32 PPC PPC64 S390 S390X PARISC PARISC64 M68K SHEB")

	// engineArches are the names in "includes" and "excludes". It too starts in the order of abi.ABI.
	engineArches = strings.Fields(`amd64 x86 x32 arm64 arm 386 loong64 loongarch64 mips mipsel mipsle mips64 mips64le
		mips64n32 mipsel64 mipsel64n32 mips3l64n32 ppc ppc64 ppc64le riscv64 s390 s390x`)

	capabilities = prefixed("CAP_", `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
		LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
		SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE
		AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON
		BPF CHECKPOINT_RESTORE`)
)

// ArchName returns a's name in "architectures".
func ArchName(a abi.ABI) string { return architectures[a] }

func prefixed(prefix, list string) []string {
	words := strings.Fields(list)
	for i := range words {
		words[i] = prefix + words[i]
	}
	return words
}
