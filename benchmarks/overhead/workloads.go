package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A workload waits at a gate until its observer is ready, so that the observer sees its first call.
type workload struct {
	name  string
	start func(*bench) (*running, error)
}

type running struct {
	pid int
	// open lets the work begin.
	open func() error
	// calls returns how many it has made so far.
	calls func() (int64, error)
	// cpu is set for a server, which its client limits: its calls are measured against its CPU time.
	cpu      func() (time.Duration, error)
	children []*exec.Cmd
}

var workloads = []workload{{"getppid loop", startGetppid}, {"dd bs=1", startDD}, {"redis-server", startRedis},
	scripts[0].workload(), scripts[1].workload(), scripts[2].workload()}

func (r *running) stop() {
	for _, cmd := range r.children {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	}
}

func (r *running) spawn(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	r.children = append(r.children, cmd)
	return nil
}

func onCPU(cpu int, words ...string) *exec.Cmd {
	return exec.Command("taskset", append([]string{"-c", strconv.Itoa(cpu)}, words...)...)
}

var lastCPU = runtime.NumCPU() - 1

func gated(words ...string) *exec.Cmd {
	return onCPU(lastCPU, append([]string{"sh", "-c", `read -r _; exec "$@"`, "sh"}, words...)...)
}

func startGated(words ...string) (*running, error) { return startAtGate(gated(words...)) }

func startAtGate(cmd *exec.Cmd) (*running, error) {
	gate, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	r := &running{open: gate.Close}
	if err := r.spawn(cmd); err != nil {
		return nil, err
	}
	r.pid = cmd.Process.Pid
	return r, nil
}

func startGetppid(b *bench) (*running, error) {
	counter := filepath.Join(b.dir, "count")
	if err := os.WriteFile(counter, make([]byte, 8), 0o600); err != nil {
		return nil, err
	}
	r, err := startGated(b.program("getppid"), counter)
	if err != nil {
		return nil, err
	}
	r.calls = func() (int64, error) {
		count, err := os.ReadFile(counter)
		if err != nil {
			return 0, err
		}
		return int64(binary.NativeEndian.Uint64(count)), nil
	}
	return r, nil
}

func startDD(*bench) (*running, error) {
	r, err := startGated("dd", "if=/dev/zero", "of=/dev/null", "bs=1")
	if err != nil {
		return nil, err
	}
	r.calls = r.readsAndWrites
	return r, nil
}

func startRedis(b *bench) (*running, error) {
	socket := filepath.Join(b.dir, "redis.sock")
	os.Remove(socket)
	server := onCPU(lastCPU, "redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", b.dir)
	r := &running{}
	if err := r.spawn(server); err != nil {
		return nil, err
	}
	r.pid = server.Process.Pid
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil {
			break
		} else if time.Now().After(deadline) {
			r.stop()
			return nil, fmt.Errorf("redis-server did not start: %w", err)
		}
	}
	r.open = func() error {
		return r.spawn(onCPU(0, "redis-benchmark", "-s", socket, "-t", "get", "-n", "100000000", "-q"))
	}
	r.calls, r.cpu = r.readsAndWrites, r.cpuTime
	return r, nil
}

func (r *running) readsAndWrites() (int64, error) {
	process, err := procfs.NewProc(r.pid)
	if err != nil {
		return 0, err
	}
	io, err := process.IO()
	return int64(io.SyscR + io.SyscW), err
}

func (r *running) cpuTime() (time.Duration, error) {
	// This is what clock_getcpuclockid gives. Unlike /proc, it does not lag until the next tick.
	const wholeProcess = 2
	var now unix.Timespec
	err := unix.ClockGettime(int32(^r.pid<<3|wholeProcess), &now)
	return time.Duration(now.Nano()), err
}
