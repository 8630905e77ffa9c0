package doctor

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

type files = map[string]string

// saved loads a tree that testdata/capture.sh saved, and lays changes over it.
func saved(t testing.TB, name string, changes files) host.Tree {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	tree := fstest.MapFS{}
	for _, entry := range strings.Split(string(data), "\n-- ")[1:] {
		path, text, _ := strings.Cut(entry, " --\n")
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	for path, text := range changes {
		tree[path[1:]] = &fstest.MapFile{Data: []byte(text)}
	}
	return host.Tree{FS: tree}
}

// want checks one check's verdict, and that its text has each phrase, or lacks one that starts with "!".
func want(t *testing.T, r *Report, name string, status Status, phrases ...string) {
	t.Helper()
	c := r.Checks[slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name })]
	if c.Status != status {
		t.Errorf("want %s: %+v", status, c)
	}
	text := sentences(c.Found, c.Cost, c.Change, c.TradeOff)
	for _, phrase := range phrases {
		if phrase, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, phrase) == absent {
			t.Errorf("%s: has %q is %v in: %s", name, phrase, absent, text)
		}
	}
}

// wellFormed checks what must hold for any host.
func wellFormed(t *testing.T, r *Report) {
	t.Helper()
	for _, c := range r.Checks {
		advises := c.Status == Warn || c.Status == Note
		if c.Found == "" || colours[c.Status] == "" || advises && (c.Cost == "" || c.Change == "" || c.TradeOff == "") {
			t.Errorf("incomplete: %+v", c)
		}
	}
	var text strings.Builder
	if err := r.WriteText(&text, false); err != nil || strings.Contains(text.String(), "\x1b") {
		t.Errorf("%v: %q", err, &text)
	}
}

func clockSeen(syscalls float64) Observations {
	return Observations{Prices: &pricelist.List{Results: []pricelist.Result{
		{Name: "clock/vdso", Figure: pricelist.Figure{NS: 900}, Metrics: map[string]float64{bench.MetricSyscalls: syscalls}},
		{Name: "syscall/getppid", Figure: pricelist.Figure{NS: 480}},
	}}}
}

func TestSavedGuests(t *testing.T) {
	tuned := Examine(saved(t, "tuned-amd64", nil), Subject{}, clockSeen(1))
	wellFormed(t, tuned)
	if tuned.CPUs.String() != "1" || tuned.Host.Hypervisor != "QEMU" {
		t.Errorf("got %v on %+v", tuned.CPUs, tuned.Host)
	}
	want(t, tuned, "clocksource", Warn, "hpet", "900 ns", "Remove `clocksource=hpet`", "echo tsc")
	want(t, tuned, "kpti", Warn, "no PCID", "forced on", "flushes the TLB", "480 ns")
	want(t, tuned, "mitigations", Note, "spectre_v2 (Retpolines)", "Keep them", "!mitigations=off")
	for _, name := range []string{"isolcpus", "nohz_full", "rcu_nocbs", "smt", "softirq-budget", "throttling"} {
		want(t, tuned, name, OK)
	}

	stock := Examine(saved(t, "stock-arm64", nil), Subject{CPUs: host.CPUs{1}}, clockSeen(0))
	wellFormed(t, stock)
	want(t, stock, "clocksource", OK, "arch_sys_counter")
	want(t, stock, "kpti", OK, "ASID")
	want(t, stock, "isolcpus", Warn, "`isolcpus=managed_irq,domain,1`")
	want(t, stock, "rcu_nocbs", Warn, "`rcu_nocbs=1`")
	// Nobody asked for a CPU to be set apart here, so that is no fault of the host's.
	want(t, Examine(saved(t, "stock-arm64", nil), Subject{}, Observations{}), "isolcpus", Note)
}

func TestChecks(t *testing.T) {
	const (
		cpu      = host.CPUDir
		clocks   = host.ClocksourceDir
		meltdown = vulnerabilities + "meltdown"
		group    = "/sys/fs/cgroup"
	)
	untuned := files{cpu + "isolated": "", cpu + "nohz_full": "(null)", "/proc/cmdline": "", cpu + "online": "0-7"}
	with := func(base, more files) files {
		all := maps.Clone(base)
		maps.Copy(all, more)
		return all
	}
	filtered := clockSeen(0)
	filtered.Prices.Results = append(filtered.Prices.Results,
		pricelist.Result{Name: "syscall/seccomp-cached", Figure: pricelist.Figure{NS: 520}},
		pricelist.Result{Name: "syscall/seccomp-args", Figure: pricelist.Figure{NS: 560}})
	interrupts := func(nic, disk string) string {
		// CPU 0 is offline and has no column.
		return "CPU1 CPU2\n 30: " + nic + " 9 PCI-MSI 1-edge eth0-rx-0\n 31: 0 " + disk + " PCI-MSI 2-edge nvme0q1\nLOC: 5 5 Local timer interrupts\nERR: 0"
	}
	for _, tc := range []struct {
		about, check string
		files        files
		seen         Observations
		status       Status
		phrases      string
	}{
		{"kvm-clock with a stable TSC", "clocksource", files{clocks + "current_clocksource": "kvm-clock"}, clockSeen(0), OK, "kvm-clock"},
		{"kvm-clock without", "clocksource", files{clocks + "current_clocksource": "kvm-clock", clocks + "available_clocksource": "kvm-clock"}, clockSeen(1), Warn, "invtsc|!echo"},
		{"tsc without a vDSO", "clocksource", files{clocks + "current_clocksource": "tsc", "/proc/cmdline": "vdso=0"}, clockSeen(1), Warn, "Remove `vdso=0`"},
		{"not observed", "clocksource", nil, Observations{}, Unknown, "could not be observed"},

		{"with PCID", "kpti", files{"/proc/cpuinfo": "flags : pti pcid", meltdown: "Mitigation: PTI"}, Observations{}, Note, "TLB survives|Keep it"},
		{"without PCID", "kpti", files{"/proc/cpuinfo": "flags : pti invpcid", meltdown: "Mitigation: PTI"}, Observations{}, Warn, "flushes|Keep KPTI"},
		{"off but needed", "kpti", files{"/proc/cpuinfo": "flags : pcid", meltdown: "Vulnerable"}, Observations{}, Warn, "read the kernel's memory"},
		{"all off", "mitigations", files{"/proc/cmdline": "mitigations=off"}, Observations{}, Warn, "Remove `mitigations=off`"},
		{"Skylake", "mitigations", files{
			meltdown: "Mitigation: PTI", vulnerabilities + "mds": "Mitigation: Clear CPU buffers; SMT vulnerable",
			vulnerabilities + "spectre_v2": "Mitigation: IBRS; IBPB: conditional; BHI: SW loop, KVM: SW loop",
		}, Observations{}, Note, "exit (PTI)|exit (IBRS)|clears CPU buffers|branch history|Not fully mitigated: mds|Keep them"},
		{"enhanced IBRS", "mitigations", files{
			vulnerabilities + "spectre_v2": "Mitigation: Enhanced / Automatic IBRS; BHI: Vulnerable",
		}, Observations{}, Note, "!At every syscall|spectre_v2."},
		{"an option for init", "mitigations", files{"/proc/cmdline": "quiet -- mitigations=off"}, Observations{}, Note, "Keep them"},
		{"steal", "hypervisor", files{"/proc/stat": "cpu0 9 0 0 9 0 0 0 900 0 0\ncpu1 800 0 100 50000 0 0 0 100 0 0"}, Observations{}, Warn, "10% of the busy time of CPU 1"},

		{"filters on one thread", "seccomp", files{"/proc/7/task/8/status": "Seccomp: 2\nSeccomp_filters: 3"}, Observations{}, Note, "3 filters|Keep the filter"},
		{"against no filter", "seccomp", files{"/proc/7/status": "Seccomp: 2"}, filtered, Note, "of 480 ns costs 520 ns"},
		{"ringtoll is filtered too", "seccomp", files{"/proc/7/status": "Seccomp: 2", "/proc/self/status": "Seccomp: 2"}, filtered, Note, "520 ns|!480 ns"},
		{"SSBD", "seccomp", files{
			"/proc/7/status":                      "Seccomp: 2\nSpeculation_Store_Bypass: thread force mitigated",
			vulnerabilities + "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl and seccomp",
		}, Observations{}, Warn, "spec_store_bypass_disable=prctl|Keep the filter"},
		{"on", "audit", nil, Observations{Auditing: new(true)}, Note, "never,task"},
		{"off", "audit", files{"/run/auditd.pid": "9"}, Observations{Auditing: new(false)}, OK, "off"},
		{"a daemon", "audit", files{"/run/auditd.pid": "9"}, Observations{}, Note, "auditd is running"},
		{"not asked", "audit", nil, Observations{}, Unknown, "root"},

		{"others isolated", "isolcpus", with(untuned, files{cpu + "isolated": "2-3"}), Observations{}, Warn, "domain,1-3`"},
		{"a partition", "isolcpus", with(untuned, files{group + "/cpuset.cpus.isolated": "1"}), Observations{}, OK, "CPU 1"},
		{"a single CPU", "isolcpus", with(untuned, files{cpu + "online": "1"}), Observations{}, Warn, "single CPU|!Boot with"},
		{"none left", "isolcpus", files{cpu + "isolated": "0"}, Observations{}, Warn, "One CPU must stay"},
		{"off", "nohz_full", with(untuned, files{"/proc/sys/kernel/osrelease": "x", "/boot/config-x": "CONFIG_HZ=250\n"}), Observations{}, Warn, "250 times|`nohz_full=1`"},
		{"a list", "rcu_nocbs", with(untuned, files{"/proc/cmdline": "rcu-nocbs=1-N"}), Observations{}, OK, "CPUs 1-7"},
		{"not built", "rcu_nocbs", with(untuned, files{"/proc/cmdline": "rcu_nocbs=1", "/proc/sys/kernel/osrelease": "x", "/boot/config-x": "CONFIG_HZ=250"}), Observations{}, Warn, "CONFIG_RCU_NOCB_CPU"},
		{"a busy sibling", "smt", with(untuned, files{cpu + "cpu1/topology/thread_siblings_list": "1,5"}), Observations{}, Warn, "cpu5/online"},
		{"an isolated sibling", "smt", with(untuned, files{cpu + "cpu1/topology/thread_siblings_list": "1,5", cpu + "isolated": "1,5"}), Observations{}, Note, "set apart too"},
		{"powersave", "governor", files{cpu + "cpu1/cpufreq/scaling_governor": "powersave"}, Observations{}, Warn, "cpupower -c 1"},
		{"performance", "governor", files{cpu + "cpu1/cpufreq/scaling_governor": "performance", cpu + "cpu0/cpufreq/scaling_governor": "powersave"}, Observations{}, OK, "performance"},

		{"a NIC", "irqs", files{cpu + "online": "1-2", "/proc/irq/30/smp_affinity_list": "1", "/run/irqbalance/x": ""},
			Observations{Interrupts: [2]string{interrupts("1000", "5"), interrupts("1500", "900")}, Window: time.Second / 4},
			Warn, "30 eth0-rx-0 (2k/s, 1,500 since boot)|for n in 30; do echo 2|BANNED_CPULIST=1|!nvme"},
		{"moved away", "irqs", files{"/proc/irq/30/effective_affinity_list": "2", "/proc/irq/30/smp_affinity_list": "1-2"},
			Observations{Interrupts: [2]string{interrupts("1000", "5"), interrupts("1000", "900")}, Window: time.Second}, OK, "No device"},
		{"busy", "ksoftirqd", files{
			"/proc/stat": "cpu1 700 0 0 0 0 0 300 0", "/proc/2/comm": "kthreadd", "/proc/2/task/2/children": "14 22",
			"/proc/14/comm": "ksoftirqd/0", "/proc/14/stat": "14 (ksoftirqd/0) S 2 0 0 0 -1 0 0 0 0 0 0 999" + strings.Repeat(" 0", 37),
			"/proc/22/comm": "ksoftirqd/1", "/proc/22/stat": "22 (ksoftirqd/1) S 2 0 0 0 -1 0 0 0 0 0 0 250" + strings.Repeat(" 0", 37),
		}, Observations{}, Warn, "30%|for 2.5 s"},
		{"squeezed", "softirq-budget", files{"/proc/net/softnet_stat": "00010000 00000002 00000100 0\n00000010 00000000 0000000a 0"}, Observations{}, Warn,
			"65,552 packets, 2 dropped|266 squeezes|300 packets or 8 ms|netdev_budget=600|netdev_max_backlog=2000"},

		{"direct compaction", "huge-pages", files{thpDir + "defrag": "[always] defer"}, Observations{}, Warn, "defer+madvise"},
		{"never", "huge-pages", files{thpDir + "enabled": "always madvise [never]"}, Observations{}, Note, "echo madvise"},
		{"the process's own", "time-slice", files{"/proc/7/sched": "se.slice : 100000"}, Observations{}, OK, "process 7 is 100 µs"},
		{"an ancestor's quota", "throttling", files{
			"/proc/7/cgroup": "0::/a b/c", group + "/a b/c/cpu.max": "max 100000", group + "/a b/cpu.max": "50000 100000",
			group + "/a b/cpu.stat": "nr_periods 40\nnr_throttled 10\nthrottled_usec 480000",
		}, Observations{}, Warn, "50% of a CPU|10 of 40 periods, for 480 ms|tee '/sys/fs/cgroup/a b/cpu.max'"},
		{"v1 in a container", "throttling", files{
			"/proc/7/cgroup": "3:cpuset:/x\n2:cpu,cpuacct:/docker/abc\n0::/", "/proc/self/mountinfo": "1 1 0:1 /docker/abc /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct",
			"/cg/cpu/cpu.cfs_quota_us": "200000", "/cg/cpu/cpu.cfs_period_us": "100000", "/cg/cpu/cpu.stat": "nr_periods 5\nnr_throttled 0",
		}, Observations{}, Note, "200% of a CPU|echo -1"},
		{"AMX", "signal-stack", nil, Observations{SignalStack: 11952}, Warn, "11,952|8,192"},
		{"small", "signal-stack", nil, Observations{SignalStack: 1776}, OK, "1,776"},

		{"turned off", "io_uring", files{"/proc/sys/kernel/io_uring_disabled": "2"}, Observations{IOUring: syscall.EPERM}, Note, "io_uring_disabled is 2|bypass"},
		{"in Docker", "io_uring", files{"/proc/self/status": "Seccomp: 2"}, Observations{IOUring: syscall.EPERM}, Note, "Docker"},
		{"no BTF", "backend-ebpf", nil, Observations{EBPF: io.EOF}, Note, "CONFIG_DEBUG_INFO_BTF"},
		{"no privilege", "backend-ebpf", files{"/sys/kernel/btf/vmlinux": ""}, Observations{EBPF: syscall.EPERM}, Note, "CAP_BPF"},
		{"Yama", "backend-ptrace", files{"/proc/self/status": "CapEff: 0", "/proc/sys/kernel/yama/ptrace_scope": "1"}, Observations{}, Note, "can launch a command, but not attach"},
		{"Yama and root", "backend-ptrace", files{"/proc/sys/kernel/yama/ptrace_scope": "1"}, Observations{}, OK, "works"},
		{"already traced", "backend-ptrace", files{"/proc/7/status": "TracerPid: 99"}, Observations{}, Note, "process 99"},
	} {
		t.Run(tc.check+"/"+tc.about, func(t *testing.T) {
			r := Examine(saved(t, "tuned-amd64", tc.files), Subject{PID: 7, CPUs: host.CPUs{1}}, tc.seen)
			wellFormed(t, r)
			want(t, r, tc.check, tc.status, strings.Split(tc.phrases, "|")...)
		})
	}
}

func TestAProcessNamesItsCPUs(t *testing.T) {
	tree := saved(t, "tuned-amd64", files{
		"/proc/7/task/7/status": "Cpus_allowed_list: 0-7", "/proc/7/task/8/status": "Cpus_allowed_list: 5", "/proc/7/task/9/status": "Cpus_allowed_list: 3",
	})
	if cpus := Examine(tree, Subject{PID: 7}, Observations{}).CPUs; cpus.String() != "3,5" {
		t.Errorf("got %v", cpus)
	}
}

func TestAnEmptyTree(t *testing.T) {
	r := Examine(host.Tree{FS: fstest.MapFS{}}, Subject{}, Observations{})
	wellFormed(t, r)
	for _, name := range []string{"clocksource", "kpti", "mitigations", "seccomp", "irqs", "ksoftirqd", "softirq-budget", "time-slice", "throttling"} {
		want(t, r, name, Unknown)
	}
}

// FuzzExamine replaces one file of a sound tree.
func FuzzExamine(f *testing.F) {
	base := saved(f, "tuned-amd64", nil).FS.(fstest.MapFS)
	paths := slices.Sorted(maps.Keys(base))
	for i, path := range paths {
		if strings.HasPrefix(path, "proc/self") || strings.Count(path, "/") == 1 {
			f.Add(uint(i), "0::/\x1b[2J\n1: 2 3 \x1b[2J\n1 1 1 / . - cgroup2 a b")
		}
	}
	f.Fuzz(func(t *testing.T, which uint, text string) {
		tree := maps.Clone(base)
		tree[paths[which%uint(len(paths))]] = &fstest.MapFile{Data: []byte(text)}
		seen := Observations{Interrupts: [2]string{text, "CPU0 CPU1\n" + text}, Window: time.Second}
		wellFormed(t, Examine(host.Tree{FS: tree}, Subject{}, seen))
	})
}
