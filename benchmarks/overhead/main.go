// Overhead prints what ringtoll and its peers add to a syscall, measured in turns in one run.
//
//	sudo go run ./benchmarks/overhead
//
// It needs gcc, strace, linux-perf, libbpf-tools, bpftrace, redis-server, redis-tools, python3, nodejs and a JDK.
package main

import (
	"embed"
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

//go:embed testdata/*.c
var sources embed.FS

// A bench holds the settings and the programs of one run.
type bench struct {
	dir, ringtoll string
	host          bool
	window        time.Duration
	rounds        int
	only          *regexp.Regexp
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
	flag.StringVar(&b.ringtoll, "ringtoll", "", "the `binary` to measure (default: build one)")
	flag.BoolVar(&b.host, "host", false, "measure --host instead, in a PID namespace of its own")
	only := flag.String("only", "", "measure only what matches `REGEXP`: WORKLOAD/OBSERVER, requests, million, runtimes or own")
	flag.Parse()
	if b.only, err = regexp.Compile(*only); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return errors.New("the observers need root")
	}
	if os.Getenv(privateVariable) == "" {
		return rerunWithPrivateMounts(b.host)
	}
	if b.host {
		if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			return err
		}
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
	if err := b.compare(); err != nil || b.host {
		return err
	}
	if err := errors.Join(b.firstMillion(), b.throughput()); err != nil {
		return err
	}
	if b.only.MatchString("runtimes") {
		if err := b.runtimeCost(); err != nil {
			return err
		}
	}
	if b.only.MatchString("own") {
		return b.ownCost()
	}
	return nil
}

const privateVariable = "RINGTOLL_PRIVATE_MOUNTS"

func rerunWithPrivateMounts(privatePIDs bool) error {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), privateVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if privatePIDs {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
	}
	return cmd.Run()
}

func (b *bench) program(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) build() error {
	steps := []*exec.Cmd{exec.Command("javac", "-d", b.dir, filepath.Join(b.dir, "Writes.java"))}
	if b.ringtoll == "" {
		b.ringtoll = b.program("ringtoll")
		steps = append(steps, exec.Command("go", "build", "-buildvcs=false", "-o", b.ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll"))
	}
	for _, name := range []string{"getppid", "million", "threads"} {
		steps = append(steps, exec.Command("gcc", "-O2", "-g", "-pthread", "-o", b.program(name), filepath.Join(b.dir, "testdata", name+".c")))
	}
	err := os.CopyFS(b.dir, sources)
	for _, s := range scripts {
		err = errors.Join(err, os.WriteFile(filepath.Join(b.dir, s.file), []byte(s.text), 0o600))
	}
	if err != nil {
		return err
	}
	for _, cmd := range steps {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return nil
}
