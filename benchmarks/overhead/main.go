// Overhead prints what ringtoll and its peers add to a syscall, measured in turns in one run.
//
//	sudo go run ./benchmarks/overhead
//
// It needs gcc, strace, linux-perf, libbpf-tools, bpftrace, redis-server and redis-tools.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

//go:embed testdata/getppid.c
var getppidSource []byte

// A bench holds the settings and the programs of one run.
type bench struct {
	dir, ringtoll, getppid string
	window                 time.Duration
	rounds                 int
	only                   *regexp.Regexp
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "overhead:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	flag.DurationVar(&b.window, "d", 4*time.Second, "how long each eBPF observer is measured; the slow ones get a fifth of it")
	flag.IntVar(&b.rounds, "rounds", 5, "how often each pair is measured")
	only := flag.String("only", "", "measure only the pairs whose \"WORKLOAD/OBSERVER\" matches `REGEXP`, or \"own\" for ringtoll's own cost")
	flag.Parse()
	if b.only, err = regexp.Compile(*only); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return errors.New("the observers need root")
	}
	if os.Getenv(privateVariable) == "" {
		return rerunWithPrivateMounts()
	}
	// The peers find their tracepoints here. The mounts end with this process's namespace.
	_ = syscall.Mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, "")
	_ = syscall.Mount("debugfs", "/sys/kernel/debug", "debugfs", 0, "")

	if b.dir, err = os.MkdirTemp("", "ringtoll-overhead-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.build(); err != nil {
		return err
	}
	if err := b.compare(); err != nil {
		return err
	}
	if b.only.MatchString("own") {
		return b.ownCost()
	}
	return nil
}

const privateVariable = "RINGTOLL_PRIVATE_MOUNTS"

func rerunWithPrivateMounts() error {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), privateVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return cmd.Run()
}

func (b *bench) build() error {
	b.ringtoll, b.getppid = filepath.Join(b.dir, "ringtoll"), filepath.Join(b.dir, "getppid")
	if err := os.WriteFile(b.getppid+".c", getppidSource, 0o600); err != nil {
		return err
	}
	for _, cmd := range []*exec.Cmd{
		exec.Command("go", "build", "-buildvcs=false", "-o", b.ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll"),
		exec.Command("gcc", "-O2", "-g", "-o", b.getppid, b.getppid+".c"),
	} {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return nil
}
