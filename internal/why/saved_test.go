package why

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// These tests write out a /proc for the states that cannot be staged without harm to the machine.

type savedTask struct {
	pid, parent, flags int
	name, state        string
	files              map[string]string
}

func explainSaved(t *testing.T, tasks ...savedTask) string {
	t.Helper()
	root := t.TempDir()
	for _, task := range tasks {
		files := map[string]string{
			"stat":   fmt.Sprintf("%d (%s) %s %d 0 0 0 -1 %d%s\n", task.pid, task.name, task.state, task.parent, task.flags, strings.Repeat(" 0", 43)),
			"status": fmt.Sprintf("Tgid:\t%d\nPid:\t%[1]d\n%s", task.pid, task.files["status"]),
		}
		for name, content := range task.files {
			if files[name] == "" {
				files[name] = content
			}
		}
		for name, content := range files {
			path := fmt.Sprintf("%s/%d/%s", root, task.pid, name)
			write(t, path, content)
			write(t, fmt.Sprintf("%s/%d/task/%[2]d/%s", root, task.pid, name), content)
			if strings.HasPrefix(name, "fd/") {
				if os.Remove(path) != nil || os.Symlink(content, path) != nil {
					t.Fatal("cannot make the link", path)
				}
			}
		}
	}
	q := newInquiry(proc.FS(root), Options{TimeLimit: testenv.Patience})
	defer q.close()
	if err := q.firstLook(tasks[0].pid); err != nil {
		t.Fatal(err)
	}
	report, err := q.secondLook()
	if err != nil {
		t.Fatal(err)
	}
	return text(report)
}

func TestKernelThread(t *testing.T) {
	got := explainSaved(t, savedTask{pid: 57, parent: 2, flags: 0x208040, name: "kswapd0", state: "S", files: map[string]string{"wchan": "kswapd"}})
	expectText(t, got, "kswapd0 (pid 57) is a kernel thread, with no syscalls or user stack: it waits for work in kswapd.")
}

func TestKillThatDoesNothing(t *testing.T) {
	got := explainSaved(t, savedTask{pid: 900, parent: 1, name: "backup", state: "D", files: map[string]string{
		"status":  "SigPnd:\t0000000000000100\nShdPnd:\t0000000000004100\n",
		"wchan":   "folio_wait_bit_common",
		"stack":   "[<0>] folio_wait_bit_common+0x13d/0x350\n[<0>] ext4_sync_file+0xf6/0x360\n",
		"syscall": fmt.Sprintf("%d 0x3 0x0 0x0 0x0 0x0 0x0 0x7ffc0000 0x7f000000\n", syscallNumber(t, "fsync")),
		"fd/3":    "/mnt/usb/dump.tar",
	}})
	expectText(t, got, "backup (pid 900) is stuck: it is in uninterruptible sleep (state D) at folio_wait_bit_common "+
		"with SIGKILL, SIGTERM pending, where it waits in fsync on /mnt/usb/dump.tar.",
		"at ext4_sync_file  [kernel]", "kill -9 has reached pid 900")
}

// Under Yama's usual setting an owner may read wait points, but not syscalls.
func TestWaitPointsStandInForCalls(t *testing.T) {
	got := explainSaved(t,
		savedTask{pid: 10, parent: 1, name: "make", state: "S", files: map[string]string{"wchan": "do_wait"}},
		savedTask{pid: 11, parent: 10, name: "sleep", state: "S", files: map[string]string{"wchan": "hrtimer_nanosleep"}})
	expectText(t, got, "make (pid 10) is waiting: it waits for a child, pid 11 (sleep), which is asleep.")
}

func syscallNumber(t *testing.T, name string) int {
	t.Helper()
	number, ok := abi.Number(abi.Native, name)
	if !ok {
		t.Fatal("no syscall", name)
	}
	return number
}
