package suite_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/prometheus/procfs"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func asRoot(t *testing.T, test func(rig)) {
	testenv.HostOnly(t, "needs runc or a cgroup v2 mount")
	onEBPF(t, test)
}

// newCgroup makes a cgroup that is removed, empty by then, when the test ends.
func (r rig) newCgroup(name string) string {
	mounts, err := procfs.GetMounts()
	must(r, err)
	for _, mount := range mounts {
		if mount.FSType == "cgroup2" {
			dir := filepath.Join(mount.MountPoint, name)
			must(r, os.Mkdir(dir, 0o755))
			r.Cleanup(func() {
				testenv.Eventually(r, "the cgroup is empty", func() bool { return os.Remove(dir) == nil })
			})
			return dir
		}
	}
	testenv.Missing(r, "needs a cgroup v2 mount")
	return ""
}

func uniqueName(what string) string { return fmt.Sprintf("ringtoll-test-%s-%d", what, os.Getpid()) }

func (r rig) observe(target ...string) observer {
	words, saved := r.ringtoll(target...)
	p := r.start(words...)
	says(r, p.line(), "observing")
	return observer{p, r, saved}
}

func moveTo(t testing.TB, cgroup string, pid int) {
	must(t, os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0))
}

func TestCgroupHoldsThoseInItAtTheTime(t *testing.T) {
	asRoot(t, func(r rig) {
		cgroup := r.newCgroup(uniqueName("members"))
		nested, elsewhere := r.newCgroup(uniqueName("members")+"/nested"), r.newCgroup(uniqueName("elsewhere"))
		waiting := func(calls string) *process { return r.start(r.c("stress"), "on_request", calls).expect("ready") }
		early, late, leaver, outsider := waiting("1"), waiting("10"), waiting("100"), waiting("1000")
		moveTo(r, nested, early.pid)
		moveTo(r, cgroup, leaver.pid)

		observer := r.observe("--cgroup", cgroup)
		moveTo(r, cgroup, late.pid)
		moveTo(r, elsewhere, leaver.pid)
		dir, err := os.Open(cgroup)
		must(r, err)
		defer dir.Close()
		born := exec.Command(r.c("stress"), "short_processes", "20")
		born.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
		must(r, born.Run())
		for _, p := range []*process{early, late, leaver, outsider} {
			p.finish()
		}
		observer.interrupt().calls("getppid", tally{count: 1 + 10 + 20})
	})
}

func TestUnitIsItsCgroup(t *testing.T) {
	asRoot(t, func(r rig) {
		slice, unit := uniqueName("unit")+".slice", uniqueName("unit")
		r.newCgroup(slice)
		cgroup := r.newCgroup(slice + "/" + unit + ".service")
		for _, backend := range []string{profile.BackendEBPF, profile.BackendPtrace} {
			target := r.start(r.c("stress"), "on_request", "7").expect("ready")
			moveTo(r, cgroup, target.pid)
			observer := r.observe("--backend", backend, "--unit", unit)
			target.finish()
			observer.interrupt().calls("getppid", tally{count: 7})
		}
	})
}

// container runs a command under runc, in a root of busybox and the given programs. It returns the
// running runc and the file that will hold the pid of the container's first process.
func (r rig) container(name string, programs []string, capabilities []string, command ...string) (runc *process, pidFile string) {
	program := testenv.Program(r, "runc", "runc")
	bundle := r.TempDir()
	bin := filepath.Join(bundle, "rootfs", "bin")
	must(r, os.MkdirAll(bin, 0o755))
	for _, path := range append(programs, testenv.Program(r, "busybox", "busybox-static")) {
		must(r, exec.Command("cp", path, bin).Run())
	}
	config, err := json.Marshal(specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: "rootfs"},
		Process: &specs.Process{
			Args: command, Cwd: "/", Env: []string{"PATH=/bin"},
			Capabilities: &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
		},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "mount"}, {Type: "network"}, {Type: "ipc"}}},
	})
	must(r, err)
	must(r, os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600))
	state, id, pidFile := filepath.Join(bundle, "state"), uniqueName(name), filepath.Join(bundle, "pid")
	r.Cleanup(func() { _ = exec.Command(program, "--root", state, "delete", "--force", id).Run() })
	return r.start(program, "--root", state, "run", "--bundle", bundle, "--pid-file", pidFile, id), pidFile
}

func TestTargetInAContainer(t *testing.T) {
	asRoot(t, func(r rig) {
		for _, backend := range []string{profile.BackendEBPF, profile.BackendPtrace} {
			// The program exists only in the container's root, and starts after the attach.
			runc, pidFile := r.container("target", []string{r.c("stress", "-static")}, nil,
				"busybox", "sh", "-c", "echo ready; read -r _; stress deep_stack 1; stress deep_stack 1; echo done; read -r _; :")
			runc.expect("ready")
			var text []byte
			testenv.Eventually(r, "runc has saved the pid", func() bool {
				text, _ = os.ReadFile(pidFile)
				return len(text) > 0
			})
			pid := int(number(r, string(text)))
			observer := r.attach(pid, "--backend", backend)
			_, err := runc.stdin.Write([]byte("\n"))
			must(r, err)
			runc.expect("done")
			o := observer.interrupt()
			equal(r, "the container's status", runc.finish().Status, 0)
			o.inFunction("getppid", "mark", 2)
			equal(r, "the shell's pid, as the host numbers it", o.thread("busybox").PID, pid)
		}
	})
}

func TestRingtollInAContainer(t *testing.T) {
	asRoot(t, func(r rig) {
		for backend, capabilities := range map[string][]string{profile.BackendEBPF: {"CAP_BPF", "CAP_PERFMON"}, profile.BackendPtrace: nil} {
			runc, pidFile := r.container("inside", []string{testenv.Ringtoll(r), r.c("stress", "-static")}, capabilities,
				"ringtoll", "profile", "-o", "/saved", "--", "stress", "short_processes", "5")
			result := runc.finish()
			o := r.load(result, strings.TrimSuffix(pidFile, "pid")+"rootfs/saved").succeeded()
			equal(r, "backend", o.Backend, backend)
			o.inFunction("getppid", "short_processes", 5)
			for _, thread := range o.Threads {
				between(r, "a pid within the container", int64(thread.PID), 2, 200)
			}
		}
	})
}
