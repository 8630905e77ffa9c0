package main

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// A script writes one byte to /dev/null, as often as its argument says.
type script struct{ name, interpreter, file, text string }

var scripts = []script{
	{"Python", "/usr/bin/python3", "writes.py", `import os, sys
fd = os.open("/dev/null", os.O_WRONLY)
for _ in range(int(sys.argv[1])):
    os.write(fd, b"x")`},
	{"Node", "node", "writes.js", `const fs = require("fs"), fd = fs.openSync("/dev/null", "w"), byte = Buffer.from("x");
for (let i = +process.argv[2]; i > 0; i--) fs.writeSync(fd, byte);`},
	{"Java", "java", "Writes.java", `class Writes { public static void main(String[] args) throws Exception {
	var out = new java.io.FileOutputStream("/dev/null");
	for (long i = Long.parseLong(args[0]); i > 0; i--) out.write(1);
} }`},
}

func (s script) command(b *bench, writes string) []string {
	if s.name == "Java" {
		return []string{s.interpreter, "-cp", b.dir, "Writes", writes}
	}
	return []string{s.interpreter, filepath.Join(b.dir, s.file), writes}
}

func (s script) workload() workload {
	return workload{s.name, func(b *bench) (*running, error) {
		r, err := startGated(s.command(b, "1000000000")...)
		if err == nil {
			r.calls = r.readsAndWrites
		}
		return r, err
	}}
}

// runtimeCost prints what following each runtime adds to a short run, beside a native program.
func (b *bench) runtimeCost() error {
	const writes = "100000"
	commands := map[string][]string{"dd": {"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=" + writes}}
	for _, s := range scripts {
		commands[s.name] = s.command(b, writes)
	}
	fmt.Printf("\n| %s writes by | Seconds that `profile` adds | Its peak memory |\n|---|--:|--:|\n", writes)
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		var added, peaks []float64
		for range b.rounds {
			began := time.Now()
			if err := exec.Command(commands[name][0], commands[name][1:]...).Run(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			bare := time.Since(began)
			peak, err := peakMemory(exec.Command(b.ringtoll, append([]string{"profile", "--"}, commands[name]...)...))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			added, peaks = append(added, (time.Since(began)-2*bare).Seconds()), append(peaks, peak)
		}
		fmt.Printf("| %s | %.2f | %.0f MB |\n", name, quantile(added, 0.5), quantile(peaks, 0.5)/1e6)
	}
	return nil
}

// peakMemory watches the command alone, since its rusage would take in its children's.
func peakMemory(cmd *exec.Cmd) (bytes float64, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	process, err := procfs.NewProc(cmd.Process.Pid)
	for ; err == nil; time.Sleep(5 * time.Millisecond) {
		status, _ := process.NewStatus()
		if status.VmHWM == 0 {
			break
		}
		bytes = float64(status.VmHWM)
	}
	return bytes, errors.Join(err, cmd.Wait())
}
