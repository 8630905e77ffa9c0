package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// A cost is what one run took, or what a twin saves.
type cost struct{ CPUNS, WallNS float64 }

type result struct {
	findings, twinFindings []advise.Finding
	saved                  *cost
}

// try records and measures what the directory lacks, and asks for the findings.
func (b *bench) try(w *workload) (r result, err error) {
	if r.findings, err = b.findings(w, w.name); err != nil || w.rule == "" {
		return r, err
	}
	if r.twinFindings, err = b.findings(w.twin(), w.name+"-fixed"); err != nil {
		return r, err
	}
	r.saved, err = b.measure(w)
	return r, err
}

func (w *workload) twin() *workload {
	return &workload{run: cmp.Or(w.fixed, w.run+" fixed"), load: cmp.Or(w.fixedLoad, w.load), peer: cmp.Or(w.fixedPeer, w.peer)}
}

func (b *bench) findings(w *workload, name string) ([]advise.Finding, error) {
	file := b.path("results", name+".profile")
	if !exists(file) {
		if _, err := b.once(w, file); err != nil {
			return nil, err
		}
	}
	output, err := exec.Command(b.ringtoll, "report", "--format", "json", file).Output()
	if err != nil {
		return nil, fmt.Errorf("reporting %s: %w", file, err)
	}
	var report struct{ Findings []advise.Finding }
	err = json.Unmarshal(output, &report)
	return report.Findings, err
}

// measure runs a program and its twin in turn, and returns the medians of what the twin saves.
func (b *bench) measure(w *workload) (saved *cost, err error) {
	file := b.path("results", w.name+".json")
	if data, err := os.ReadFile(file); err == nil {
		err = json.Unmarshal(data, &saved)
		return saved, err
	}
	if b.rounds < 1 {
		return nil, nil
	}
	var cpu, wall []float64
	for range b.rounds {
		before, err := b.once(w, "")
		if err != nil {
			return nil, err
		}
		after, err := b.once(w.twin(), "")
		if err != nil {
			return nil, err
		}
		cpu, wall = append(cpu, before.CPUNS-after.CPUNS), append(wall, before.WallNS-after.WallNS)
	}
	slices.Sort(cpu)
	slices.Sort(wall)
	saved = &cost{cpu[b.rounds/2], wall[b.rounds/2]}
	data, err := json.Marshal(saved)
	if err != nil {
		return nil, err
	}
	return saved, os.WriteFile(file, data, 0o644)
}

// once runs a workload, and records it if there is a file to record to.
func (b *bench) once(w *workload, file string) (c cost, err error) {
	ports := map[string]string{"PORT": freePort(), "PEER": freePort()}
	if err := os.RemoveAll(b.path("appendonlydir")); err != nil { // redis would replay it
		return c, err
	}
	if w.peer != "" {
		peer := b.shell(w.peer, ports)
		if err := serve(peer, ports["PEER"]); err != nil {
			return c, err
		}
		defer stop(peer)
	}
	if w.load == "" {
		command := w.run
		if file != "" {
			command = b.ringtoll + " profile --backend ebpf -o " + file + " -- " + w.run
		}
		job, began := b.shell(command, ports), time.Now()
		if err := run(job); err != nil {
			return c, err
		}
		return cost{cpuOf(job), float64(time.Since(began))}, nil
	}

	server := b.shell(w.run, ports)
	if err := serve(server, ports["PORT"]); err != nil {
		return c, err
	}
	var recorder *exec.Cmd
	if file != "" {
		recorder = exec.Command(b.ringtoll, "profile", "--backend", "ebpf", "-o", file, "-p", strconv.Itoa(server.Process.Pid))
		if err := attach(recorder); err != nil {
			stop(server)
			return c, err
		}
	}
	began := time.Now()
	err = run(b.shell(w.load, ports))
	c.WallNS = float64(time.Since(began))
	if recorder != nil {
		stop(recorder)
	}
	stop(server)
	c.CPUNS = cpuOf(server)
	return c, err
}

// shell makes a command whose output goes into a pipe, as a service's does.
func (b *bench) shell(command string, ports map[string]string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", "exec "+command)
	cmd.Dir, cmd.Stdout = b.dir, io.Discard
	cmd.Env = []string{"SRC=" + b.source, "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	for name, port := range ports {
		cmd.Env = append(cmd.Env, name+"="+port)
	}
	return cmd
}

func run(cmd *exec.Cmd) error {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, &complaints)
	}
	return nil
}

func cpuOf(cmd *exec.Cmd) float64 {
	return float64(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
}

func freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "0" // the server then fails to answer, with a clearer error
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// serve starts a server, and returns once it listens.
func serve(cmd *exec.Cmd, port string) error {
	const patience, pause, warmUp = 20 * time.Second, 10 * time.Millisecond, 100 * time.Millisecond
	if err := cmd.Start(); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < patience; time.Sleep(pause) {
		if c, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			c.Close()
			time.Sleep(warmUp) // PostgreSQL listens before it is ready
			return nil
		}
	}
	stop(cmd)
	return fmt.Errorf("%s does not listen", cmd)
}

// attach starts a recorder, and returns once it observes.
func attach(cmd *exec.Cmd) error {
	notices, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if first, _ := bufio.NewReader(notices).ReadString('\n'); !strings.Contains(first, "observing") {
		stop(cmd)
		return fmt.Errorf("%s: %s", cmd, first)
	}
	return nil
}

// stop ends a process. Whatever status that gives it is as good as another.
func stop(cmd *exec.Cmd) {
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
}
