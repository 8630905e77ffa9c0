package proc

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	schedText = "x\nse.exec_start (9, #threads: 1)\n------------------------------\nse.exec_start   :   573323.877911\n" +
		"se.sum_exec_runtime :  0.192014\nnr_voluntary_switches : 3\nnr_involuntary_switches : 4\n"
	locksText = "1: POSIX  ADVISORY  WRITE 77 fd:01:1234 7 7\n1:  -> OFDLCK ADVISORY  READ -1 fd:01:1234 0 EOF\n2: FLOCK  ADVISORY  READ 78 00:2f:9 0 EOF\n"
	mountText = "30 1 0:26 /pod /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n31 1 0:27 / /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw\n"
)

var statText = "9 (a) b) D 7 0 0 0 -1 2097152 0 0 0 0 3 4" + strings.Repeat(" 5", 37)

func TestParsers(t *testing.T) {
	stat, _ := ParseStat(statText)
	call, _ := parseCall("-1 0x10 0x20\n")
	for _, c := range [][2]any{
		{stat, Stat{Name: "a) b", State: 'D', Parent: 7, Kernel: true, UserTime: 3 * Tick, System: 4 * Tick, Threads: 5, Started: 5, CPU: 5}},
		{call, Call{Number: -1, SP: 16, PC: 32}},
		{parseSched(schedText), Progress{3, 4, 192014, 573323877911 * time.Nanosecond}},
		{parseStatus("Tgid:\t9\nPid:\t10\nTracerPid:\t3\nNSpid:\t10\t2\nSigPnd:\t0100\nShdPnd:\t0001\nUid:\t1\t2\t3\t4\nState:\tZ (zombie)\n"),
			Status{Process: 9, Tracer: 3, IDs: []int{10, 2}, ProcessIDs: []int{9}, UID: 4, GID: -1, Pending: 0x101, Dead: true}},
		{parseFDInfo("flags:\t02000001\ntfd:        5 events:       19 data: 0  pos:0 ino:1 sdev:8\n"), FDInfo{Writable: true, Watched: []Watch{{5, 0x19}}}},
		{parseLocks(locksText)[1], Lock{Class: OFD, Waiting: true, PID: -1, Device: "fd:01", Inode: 1234, Last: math.MaxUint64}},
		{fmt.Sprint(FindCgroups("3:memory:/x\n2:cpu,cpuacct:/pod/app\n0::/a:b\n", mountText)),
			"[{/sys/fs/cgroup/cpu/app cpu /sys/fs/cgroup/cpu} {/sys/fs/cgroup/unified/a:b  /sys/fs/cgroup/unified}]"},
	} {
		if diff := cmp.Diff(c[1], c[0]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBlocks(t *testing.T) {
	held := parseLocks(locksText)[0]
	for line, want := range map[string]bool{
		"OFDLCK ADVISORY READ -1 fd:01:1234 0 EOF": true,
		"POSIX ADVISORY WRITE 80 fd:01:1234 7 9":   true,
		"POSIX ADVISORY WRITE 77 fd:01:1234 7 9":   false,
		"POSIX ADVISORY WRITE 80 fd:01:1234 8 9":   false,
		"POSIX ADVISORY WRITE 80 fd:02:1234 7 9":   false,
		"FLOCK ADVISORY WRITE 80 fd:01:1234 0 EOF": false,
	} {
		if got := held.Blocks(parseLocks("1: -> " + line)[0]); got != want {
			t.Errorf("blocks %s = %v", line, got)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{statText, schedText, locksText, mountText, "0 0x1 0x2 0x3 0x4 0x5 0x6 0x7 0x8", "lock:\t" + locksText} {
		f.Add(seed, "0::/a\n")
	}
	f.Fuzz(func(t *testing.T, text, memberships string) {
		if stat, err := ParseStat(text); err == nil && !strings.Contains(text, "("+stat.Name+")") {
			t.Errorf("name %q", stat.Name)
		}
		// No name can pass for other fields.
		if stat, err := ParseStat(strings.Replace(statText, "a) b", text, 1)); err != nil || stat.Name != text || stat.Parent != 7 {
			t.Errorf("got %+v, %v", stat, err)
		}
		if _, err := parseCall(text); err == nil && len(strings.Fields(text)) < 3 {
			t.Error("a call needs a number, sp and pc")
		}
		if status := parseStatus(text); status.Tracer != 0 && !strings.Contains(text, "TracerPid") {
			t.Errorf("got %+v", status)
		}
		if progress := parseSched(text); progress.Sleeps != 0 && !strings.Contains(text, "nr_voluntary_switches") {
			t.Errorf("got %+v", progress)
		}
		lines := strings.Count(text, "\n") + 1
		if info := parseFDInfo(text); len(info.Watched)+len(info.Locks) > lines || len(parseLocks(text)) > lines {
			t.Error("more entries than lines")
		}
		for _, group := range FindCgroups(memberships, text) {
			for _, above := range group.Lineage() {
				if filepath.IsAbs(group.mount) && !strings.HasPrefix(above.Dir, filepath.Clean(group.mount)) {
					t.Errorf("%+v leads out of its mount, to %s", group, above.Dir)
				}
			}
		}
	})
}
