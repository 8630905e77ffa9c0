// Package guest runs a shell script as root under another Linux kernel, emulated by QEMU.
//
// A guest has busybox, a loopback interface and no other way out. Its files live in
// memory. It is the place to try other kernels, architectures and host settings.
package guest

import (
	"context"
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

// A Kernel is one of Debian's cloud kernels, as .ci/fetch-kernels unpacks them.
type Kernel struct {
	Series string
	Arch   string // as GOARCH spells it
}

// The kernels that can be booted.
var (
	OldAMD64 = Kernel{"6.1", "amd64"}
	NewAMD64 = Kernel{"6.12", "amd64"}
	OldARM64 = Kernel{"6.1", "arm64"}
)

func (k Kernel) String() string { return k.Series + "-" + k.Arch }

// A Machine says what to boot and what to do there.
type Machine struct {
	Kernel Kernel
	// Options are added to the kernel's command line.
	Options []string
	// OneCPU boots one CPU, not two. Two take turns of 100 ms, which makes a thread that spins
	// while it waits for the other CPU hundreds of times slower. Its time also passes by the
	// instruction, so a busy host cannot make it miss a deadline, and its sleeps take no time.
	// Such a guest therefore runs only when the host has nothing else to do.
	OneCPU bool
	// Files maps a path in the guest to the host's file or directory that is copied there.
	// A dynamically linked program brings its libraries along.
	Files map[string]string
	// Script is run by busybox's sh.
	Script string
}

// Emulation is slow, and far slower on a busy host, so this only ends a guest that hangs.
const bootLimit = 50 * time.Minute

type emulator struct {
	program, debianPackage, console string
	args                            []string
}

var emulators = map[string]emulator{
	"amd64": {"qemu-system-x86_64", "qemu-system-x86", "ttyS0", nil},
	"arm64": {"qemu-system-aarch64", "qemu-system-arm", "ttyAMA0", []string{"-machine", "virt", "-cpu", "cortex-a72"}},
}

// Run boots the machine, runs its script and returns how that ended. If the kernel crashed a task
// or ran out of memory, its account of that ends Stderr.
func Run(t testing.TB, m Machine) testenv.Result {
	t.Helper()
	e := emulators[m.Kernel.Arch]
	qemu := testenv.Program(t, e.program, e.debianPackage)
	kernel, busybox := fetched(t, "vmlinuz-"+m.Kernel.String()), fetched(t, "busybox-"+m.Kernel.Arch)
	initramfs := filepath.Join(t.TempDir(), "initramfs")
	if err := writeInitramfs(initramfs, busybox, m); err != nil {
		t.Fatal(err)
	}
	// Without no_timer_check, a kernel that a busy host starves at boot takes its timer for broken.
	options := append([]string{"console=" + e.console, "loglevel=1", "panic=-1", "no_timer_check", "cryptomgr.notests"}, m.Options...)

	command, cpus := []string{qemu}, []string{"-smp", "2"}
	if m.OneCPU {
		// Two CPUs do not boot on this clock.
		cpus = []string{"-smp", "1", "-icount", "shift=2,sleep=off"}
		command = []string{testenv.Program(t, "chrt", "util-linux"), "--idle", "0", qemu}
	}

	ctx, cancel := context.WithTimeout(t.Context(), bootLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], []string{
		// Attaching a hook rewrites the kernel's code, and with a host thread for each CPU
		// QEMU can let the other CPU run the stale code, which is fatal.
		"-accel", "tcg,thread=single", "-m", "2G",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", kernel, "-initrd", initramfs, "-append", strings.Join(options, " "),
	}, cpus, e.args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	console, err := cmd.CombinedOutput()
	result, ok := parseConsole(string(console))
	if !ok {
		t.Fatalf("the %s guest did not finish its script (%v); its console:\n%s", m.Kernel, err, console)
	}
	return result
}

func fetched(t testing.TB, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	path := filepath.Join(cache, "ringtoll", "guests", name)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		testenv.Missing(t, "needs a kernel to boot: run .ci/fetch-kernels (%v)", err)
	}
	return path
}

// initScript keeps the script off the console, which is a terminal and is shared with the kernel.
const initScript = `#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin HOME=/root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm /etc /root /usr
mount -t devpts devpts /dev/pts
chmod 1777 /tmp /dev/shm
ln -s /bin /usr/bin
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >/etc/passwd
ip link set lo up
# A copy on the console shows how far a guest got, if it never ends.
touch /stdout
tail -f /stdout &
setsid sh /script </dev/null >/stdout 2>/stderr
status=$?
kill $!
wait
dmesg | grep -E -m1 -A70 'Oops|BUG:|general protection|invoked oom-killer' >>/stderr
echo "<stdout>"; base64 /stdout; echo "<stderr>"; base64 /stderr; echo "<status $status>"
# Changing the terminal's settings waits for its output to drain.
stty -F /dev/console sane
reboot -f
`

var consolePattern = regexp.MustCompile(`(?s).*<stdout>(.*)<stderr>(.*)<status (\d+)>`)

func parseConsole(console string) (testenv.Result, bool) {
	match := consolePattern.FindStringSubmatch(console)
	if match == nil {
		return testenv.Result{}, false
	}
	stdout, errOut := base64.StdEncoding.DecodeString(match[1])
	stderr, errErr := base64.StdEncoding.DecodeString(match[2])
	status, errStatus := strconv.Atoi(match[3])
	return testenv.Result{Stdout: string(stdout), Stderr: string(stderr), Status: status},
		errOut == nil && errErr == nil && errStatus == nil
}
