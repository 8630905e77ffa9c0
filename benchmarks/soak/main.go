// Command soak scrapes `ringtoll export` once a second while its target starts and ends thousands
// of threads a second, and prints the exporter's memory as it goes. It needs root and gcc.
//
// With -host, it scrapes `ringtoll export --host` in a PID namespace of its own, where 2,000
// processes live and 500 more start and end each second. The whole trial is -host -for 10m.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

const rows = 6

//go:embed testdata/churn.c
var churnSource []byte

var (
	length   = flag.Duration("for", 30*time.Second, "how long to soak")
	onHost   = flag.Bool("host", false, "soak --host under a churn of processes")
	every    = flag.Duration("every", 15*time.Second, "with -host, the time between scrapes")
	prebuilt = flag.String("ringtoll", "", "the absolute `path` of a binary to use, instead of building one")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if *onHost && !isInNamespace() {
		return runInNamespace()
	}
	dir, err := os.MkdirTemp("", "ringtoll-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ringtoll, load, source := cmp.Or(*prebuilt, filepath.Join(dir, "ringtoll")), filepath.Join(dir, "churn"), churnSource
	if *onHost {
		source = crowdSource
	}
	builds := []*exec.Cmd{exec.Command("gcc", "-O2", "-g", "-pthread", "-o", load, "-x", "c", "-")}
	if builds[0].Stdin = bytes.NewReader(source); *prebuilt == "" {
		builds = append(builds, exec.Command("go", "build", "-o", ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll"))
	}
	for _, cmd := range builds {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	if *onHost {
		return soakHost(ringtoll, load)
	}
	return whileExporting(ringtoll, []string{"--", load}, func(url string, _ int) error { return soak(url, *length) })
}

func whileExporting(ringtoll string, target []string, use func(url string, pid int) error) error {
	exporter := exec.Command(ringtoll, append([]string{"export", "--backend", "ebpf", "--listen", "0"}, target...)...)
	exporter.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stderr, err := exporter.StderrPipe()
	if err != nil {
		return err
	}
	if err := exporter.Start(); err != nil {
		return err
	}
	var said string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said += lines.Text() {
		if _, url, ok := strings.Cut(lines.Text(), ": serving "); ok {
			return errors.Join(use(url, exporter.Process.Pid), exporter.Process.Signal(syscall.SIGTERM), exporter.Wait())
		}
	}
	return errors.Join(errors.New(said), exporter.Wait())
}

func soak(url string, length time.Duration) error {
	fmt.Print("| After | Threads ended | Resident memory, highest since the row above | Series | Slowest scrape | Counters that fell | Exact |\n",
		"|--:|--:|--:|--:|--:|--:|---|\n")
	start := time.Now()
	var last map[string]float64
	for row := 1; row <= rows; row++ {
		var resident float64
		var slowest time.Duration
		fell := 0
		for time.Since(start) < length*time.Duration(row)/rows {
			time.Sleep(time.Second - time.Since(start)%time.Second)
			began := time.Now()
			now, err := scrape(url)
			if err != nil {
				return err
			}
			resident, slowest = max(resident, now["process_resident_memory_bytes"]), max(slowest, time.Since(began))
			for name, was := range last {
				if strings.Contains(name, "_total") && now[name] < was {
					fell++
				}
			}
			last = now
		}
		fmt.Printf("| %.0f s | %s | %s | %d | %s | %d | %t |\n", time.Since(start).Seconds(), units.Count(int(last[`ringtoll_syscalls_total{syscall="exit"}`])),
			units.Bytes(resident), len(last), units.Duration(slowest), fell, last["ringtoll_complete"] == 1)
	}
	return nil
}

func scrape(url string) (map[string]float64, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(err, fmt.Errorf("scraping: %s: %s", response.Status, body))
	}
	values := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		if space := strings.LastIndexByte(line, ' '); line[0] != '#' {
			if values[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}
