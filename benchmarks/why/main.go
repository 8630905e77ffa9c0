// Command why times `ringtoll why` on processes of several sizes, beside the ps and ss commands
// that give the raw material for the same answer. It needs gcc, ps and ss.
package main

import (
	"bufio"
	"bytes"
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

const runs = 9

//go:embed testdata/crowd.c
var crowdSource []byte

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "ringtoll-why-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ringtoll, crowd := filepath.Join(dir, "ringtoll"), filepath.Join(dir, "crowd")
	compile := exec.Command("gcc", "-O2", "-g", "-pthread", "-o", crowd, "-x", "c", "-")
	compile.Stdin = bytes.NewReader(crowdSource)
	for _, cmd := range []*exec.Cmd{compile, exec.Command("go", "build", "-o", ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll")} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}

	fmt.Printf("| Threads | Sockets | `why`, median of %d | Slowest | Complete answers | `ps -L` and `ss -p` |\n|--:|--:|--:|--:|--:|--:|\n", runs)
	for _, size := range [][2]int{{5, 10}, {500, 1000}, {5000, 10000}} {
		if err := measure(ringtoll, crowd, size[0], size[1]); err != nil {
			return err
		}
	}
	return nil
}

func measure(ringtoll, crowd string, threads, sockets int) error {
	target := exec.Command(crowd, strconv.Itoa(threads), strconv.Itoa(sockets))
	target.Stderr, target.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ready, err := target.StdoutPipe()
	if err != nil {
		return err
	}
	if err := target.Start(); err != nil {
		return err
	}
	defer func() {
		_ = target.Process.Kill() // fails only if it has died already
		_ = target.Wait()
	}()
	if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
		return fmt.Errorf("the target did not start: %w", err)
	}
	time.Sleep(500 * time.Millisecond) // for the last threads to reach their calls

	pid := strconv.Itoa(target.Process.Pid)
	var ours, byHand []time.Duration
	complete := 0
	for range runs {
		report, err := timed(&ours, exec.Command(ringtoll, "why", "-p", pid))
		if err != nil {
			return err
		}
		if bytes.Contains(report, []byte("(server), which is stopped")) && bytes.Contains(report, []byte("await_reply")) &&
			!bytes.Contains(report, []byte("Time ran out")) {
			complete++
		}
		if _, err := timed(&byHand, exec.Command("sh", "-c", `ps -L -o tid,stat,wchan -p "$0" && ss -tanp`, pid)); err != nil {
			return err
		}
	}
	slices.Sort(ours)
	slices.Sort(byHand)
	fmt.Printf("| %s | %s | %s | %s | %d | %s |\n", units.Count(threads), units.Count(sockets),
		units.Duration(ours[runs/2]), units.Duration(ours[runs-1]), complete, units.Duration(byHand[runs/2]))
	return nil
}

func timed(times *[]time.Duration, cmd *exec.Cmd) ([]byte, error) {
	start := time.Now()
	output, err := cmd.Output()
	*times = append(*times, time.Since(start))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return output, nil
}
