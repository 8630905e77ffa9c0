package doctor

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/machine/noise"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/guest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func examineLive(t *testing.T, cmd *exec.Cmd) *Report {
	t.Helper()
	var r Report
	if got := testenv.Run(t, cmd); got.Status != 0 || json.Unmarshal([]byte(got.Stdout), &r) != nil {
		t.Fatalf("got %+v", got)
	}
	wellFormed(t, &r)
	return &r
}

func TestAsAUser(t *testing.T) {
	r := examineLive(t, testenv.AsUser(exec.Command(testenv.Ringtoll(t), "doctor", "--format", "json")))
	want(t, r, "backend-ebpf", Note, "CAP_BPF")
	if source := r.Host.Clocksource; source == "tsc" || source == "arch_sys_counter" {
		want(t, r, "clocksource", OK, "vDSO works", "A reading costs")
	}
}

func TestAsRoot(t *testing.T) {
	testenv.Root(t)
	r := examineLive(t, exec.Command(testenv.Ringtoll(t), "doctor", "--format", "json"))
	want(t, r, "backend-ebpf", OK)
	want(t, r, "backend-ptrace", OK)
}

func TestBadInput(t *testing.T) {
	for args, message := range map[string]string{"--cpu 8191": "there is no CPU 8191", "--cpu -1": "not a list of CPUs", "-p 4194305": "4194305", "-p 0": "0"} {
		got := testenv.Run(t, exec.Command(testenv.Ringtoll(t), append([]string{"doctor"}, strings.Fields(args)...)...))
		if got.Status != 125 || !strings.Contains(got.Stderr, message) {
			t.Errorf("%s gave %+v", args, got)
		}
	}
}

// One boot carries every setting that may not be tried on the machine that runs the tests.
func TestInATunedGuest(t *testing.T) {
	testenv.HostOnly(t, "it boots its own")
	got := guest.Run(t, guest.Machine{
		Kernel:  guest.NewAMD64,
		Options: []string{"clocksource=hpet", "pti=on", "isolcpus=1", "nohz_full=1", "audit=1"},
		Files:   map[string]string{"/bin/ringtoll": testenv.Ringtoll(t)},
		Script: `
			cd /sys/fs/cgroup && echo +cpu >cgroup.subtree_control && mkdir slow && echo '1000 100000' >slow/cpu.max
			taskset 2 sh -c 'while :; do :; done' &
			echo $! >slow/cgroup.procs
			until grep -q 'nr_throttled [1-9]' slow/cpu.stat; do sleep 0.1; done
			echo 2 >/proc/sys/kernel/io_uring_disabled
			ringtoll doctor -p $! --format json
			kill $!
			wait
			ringtoll noise --cpu 1 -d 200ms --no-causes --format json
			echo +cpuset >cgroup.subtree_control && mkdir narrow && echo 0 >narrow/cpuset.cpus && echo $$ >narrow/cgroup.procs
			ringtoll noise --cpu 1
			ringtoll noise --cpu 0`,
	})
	var r Report
	var gaps noise.Report
	reports := json.NewDecoder(strings.NewReader(got.Stdout))
	if reports.Decode(&r) != nil || reports.Decode(&gaps) != nil {
		t.Fatalf("got %+v", got)
	}
	wellFormed(t, &r)
	want(t, &r, "clocksource", Warn, "hpet", "every clock reading is a syscall")
	want(t, &r, "kpti", Warn, "KPTI is on")
	want(t, &r, "audit", Note, "Auditing is on")
	want(t, &r, "throttling", Warn, "/sys/fs/cgroup/slow has a quota of 1%")
	want(t, &r, "io_uring", Note, "io_uring_disabled is 2")
	for _, name := range []string{"isolcpus", "nohz_full", "rcu_nocbs"} {
		want(t, &r, name, OK, "CPU 1")
	}
	if gaps.DurationNS < 200e6 {
		t.Errorf("noise on the isolated CPU gave %+v", gaps)
	}
	for _, message := range []string{"outside this process's cpuset", "only a single CPU"} {
		if !strings.Contains(got.Stderr, message) {
			t.Errorf("no %q in %q", message, got.Stderr)
		}
	}
}
