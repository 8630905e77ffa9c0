package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
)

type observer struct {
	name string
	// peer is the observer that this one's added time is a ratio of.
	peer string
	slow bool
	// attach returns once the observer is at work.
	attach func(b *bench, pid int) (detach func(), err error)
}

const (
	alone      = "alone"
	emptyHooks = "two empty hooks"
	syscount   = "`syscount -L`"
	profiler   = "`ringtoll profile`"
	wholeHost  = "`ringtoll export --host`"
	straceC    = "`strace -c -f`"
	straceAll  = "`strace -f -o /dev/null`"
)

const bpftraceScript = `BEGIN { printf("ready\n"); }
tracepoint:raw_syscalls:sys_enter /pid == PID/ { @since[tid] = nsecs; @stacks[ustack] = count(); }
tracepoint:raw_syscalls:sys_exit /@since[tid]/ { @ns[args->id] = sum(nsecs - @since[tid]); delete(@since[tid]); }`

var observers = []observer{
	{alone, "", false, func(*bench, int) (func(), error) { return func() {}, nil }},
	{emptyHooks, syscount, false, attachEmptyHooks},
	{"`ringtoll profile` of another process", emptyHooks, false, attachElsewhere},
	{profiler, emptyHooks, false, command("observing", "RINGTOLL", "profile", "-p", "PID")},
	{"`ringtoll export`", emptyHooks, false, command("127.0.0.1", "RINGTOLL", "export", "--listen", "0", "-p", "PID")},
	{wholeHost, emptyHooks, false, command("127.0.0.1", "RINGTOLL", "export", "--listen", "0", "--host")},
	{syscount, "", false, command("Tracing", "stdbuf", "-oL", "syscount", "-L", "-p", "PID")},
	{"bpftrace, timing and `ustack`", syscount, true, command("ready", "bpftrace", "-B", "line", "-e", bpftraceScript)},
	{"`perf trace -s`", syscount, true, command("", "perf", "trace", "-s", "-p", "PID")},
	{"`ringtoll profile --backend ptrace`", straceC, true, command("observing", "RINGTOLL", "profile", "--backend", "ptrace", "-p", "PID")},
	{straceC, "", true, command("attached", "strace", "-c", "-f", "-p", "PID")},
	{"`ringtoll trace --slower-than 1s`", profiler, false, command("observing", "RINGTOLL", "trace", "--slower-than", "1s", "-p", "PID")},
	{"`ringtoll trace -o /dev/null`", straceAll, true, command("observing", "RINGTOLL", "trace", "-o", "/dev/null", "-p", "PID")},
	{straceAll, "", true, command("attached", "strace", "-f", "-o", "/dev/null", "-p", "PID")},
}

// settling is the time given to an observer that never says that it is ready.
const settling = 1500 * time.Millisecond

func command(ready string, template ...string) func(*bench, int) (func(), error) {
	return func(b *bench, pid int) (func(), error) {
		fill := strings.NewReplacer("RINGTOLL", b.ringtoll, "PID", strconv.Itoa(pid))
		var words []string
		for _, word := range template {
			words = append(words, fill.Replace(word))
		}
		cmd, err := startAndAwait(ready, words...)
		if err != nil {
			return nil, err
		}
		return func() { interrupt(cmd) }, nil
	}
}

func startAndAwait(ready string, words ...string) (*exec.Cmd, error) {
	cmd := exec.Command(words[0], words[1:]...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if ready == "" {
		time.Sleep(settling)
	}
	said := ""
	for lines := bufio.NewScanner(output); !strings.Contains(said, ready); said += lines.Text() + "\n" {
		if !lines.Scan() {
			return nil, fmt.Errorf("%s ended early (%w):\n%s", words[0], cmd.Wait(), said)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return cmd, nil
}

func interrupt(cmd *exec.Cmd) {
	_ = cmd.Process.Signal(os.Interrupt)
	stuck := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // some peers end by the signal
	stuck.Stop()
}

func attachElsewhere(b *bench, _ int) (func(), error) {
	idle, err := startGated("true")
	if err != nil {
		return nil, err
	}
	detach, err := command("observing", "RINGTOLL", "profile", "-p", "PID")(b, idle.pid)
	if err != nil {
		idle.stop()
		return nil, err
	}
	return func() { detach(); idle.stop() }, nil
}

// attachEmptyHooks measures the floor: what any program on these two tracepoints costs.
func attachEmptyHooks(*bench, int) (func(), error) {
	var links []link.Link
	detach := func() {
		for _, attached := range links {
			attached.Close()
		}
	}
	for _, tracepoint := range []string{"sys_enter", "sys_exit"} {
		program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
			Type: ebpf.Tracing, AttachType: ebpf.AttachTraceRawTp, AttachTo: tracepoint, License: "GPL",
			Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
		})
		if err != nil {
			detach()
			return nil, err
		}
		attached, err := link.AttachTracing(link.TracingOptions{Program: program})
		program.Close()
		if err != nil {
			detach()
			return nil, err
		}
		links = append(links, attached)
	}
	return detach, nil
}
