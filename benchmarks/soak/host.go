package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

//go:embed testdata/crowd.c
var crowdSource []byte

const insideVariable = "RINGTOLL_SOAK_INSIDE"

func isInNamespace() bool { return os.Getpid() == 1 && os.Getenv(insideVariable) != "" }

// runInNamespace keeps --host to the processes of the soak, all of which end with it.
func runInNamespace() error {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	return cmd.Run()
}

func soakHost(ringtoll, program string) error {
	if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	crowd := exec.Command(program)
	orders, inErr := crowd.StdinPipe()
	answers, outErr := crowd.StdoutPipe()
	if err := errors.Join(inErr, outErr, crowd.Start()); err != nil {
		return err
	}
	var residents, processes, calls int
	if _, err := fmt.Fscanln(answers, &residents); err != nil {
		return fmt.Errorf("the crowd did not start: %w", err)
	}
	return whileExporting(ringtoll, []string{"--host"}, func(url string, pid int) error {
		start := time.Now()
		if _, err := fmt.Fprintln(orders, int(length.Seconds())); err != nil {
			return err
		}
		if err := watchHost(url, pid, start); err != nil {
			return err
		}
		if _, err := fmt.Fscanln(answers, &processes, &calls); err != nil {
			return fmt.Errorf("the crowd did not finish: %w", err)
		}
		rate := float64(processes) / time.Since(start).Seconds()
		last, err := scrape(url)
		counted := int(last[`ringtoll_syscalls_total{syscall="getsid"}`])
		fmt.Printf("\n%s processes, and %.0f new ones a second, made %s marked calls; ringtoll counted %s.\n",
			units.Count(residents), rate, units.Count(calls), units.Count(counted))
		if err == nil && counted != calls {
			return errors.New("the total is not exact")
		}
		return err
	})
}

func watchHost(url string, pid int, start time.Time) error {
	fmt.Print("| After | Exporter's CPU, since the row above | Peak resident memory | BPF maps | Series | Slowest scrape | Exact |\n",
		"|--:|--:|--:|--:|--:|--:|---|\n")
	const cpu = "process_cpu_seconds_total"
	before, err := scrape(url)
	scrapes, from := max(int(*length / *every), 1), time.Now()
	var slowest time.Duration
	for i := 1; i <= scrapes && err == nil; i++ {
		time.Sleep(time.Until(start.Add(*length * time.Duration(i) / time.Duration(scrapes))))
		began := time.Now()
		var now map[string]float64
		now, err = scrape(url)
		if slowest = max(slowest, time.Since(began)); err == nil && i*rows/scrapes > (i-1)*rows/scrapes {
			dir := fmt.Sprint("/proc/", pid)
			fmt.Printf("| %.0f s | %.1f%% | %s | %s | %d | %s | %t |\n", time.Since(start).Seconds(), 100*(now[cpu]-before[cpu])/time.Since(from).Seconds(),
				units.Bytes(1024*sumOf(dir+"/status", "VmHWM:")), units.Bytes(sumOf(dir+"/fdinfo/*", "memlock:")),
				len(now), units.Duration(slowest), now["ringtoll_complete"] == 1)
			before, from, slowest = now, time.Now(), 0
		}
	}
	return err
}

// sumOf adds up the number that follows a label in some files.
func sumOf(pattern, label string) (sum float64) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		_, rest, _ := strings.Cut(string(text), label)
		var n float64
		if _, err := fmt.Sscan(rest, &n); err == nil {
			sum += n
		}
	}
	return sum
}
