// Command soak scrapes `ringtoll export` once a second while its target starts and ends thousands
// of threads a second, and prints the exporter's memory as it goes. It needs root and gcc.
package main

import (
	"bufio"
	"bytes"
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

func main() {
	length := flag.Duration("for", 30*time.Second, "how long to soak")
	flag.Parse()
	if err := run(*length); err != nil {
		log.Fatal(err)
	}
}

func run(length time.Duration) error {
	dir, err := os.MkdirTemp("", "ringtoll-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ringtoll, churn := filepath.Join(dir, "ringtoll"), filepath.Join(dir, "churn")
	compile := exec.Command("gcc", "-O2", "-g", "-pthread", "-o", churn, "-x", "c", "-")
	compile.Stdin = bytes.NewReader(churnSource)
	for _, cmd := range []*exec.Cmd{compile, exec.Command("go", "build", "-o", ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll")} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}

	exporter := exec.Command(ringtoll, "export", "--backend", "ebpf", "--listen", "0", "--", churn)
	exporter.Dir, exporter.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stderr, err := exporter.StderrPipe()
	if err != nil {
		return err
	}
	if err := exporter.Start(); err != nil {
		return err
	}
	said, _ := bufio.NewReader(stderr).ReadString('\n')
	if _, url, ok := strings.Cut(strings.TrimSpace(said), "serving "); ok {
		err = soak(url, length)
	} else {
		err = errors.New(said)
	}
	return errors.Join(err, exporter.Process.Signal(syscall.SIGTERM), exporter.Wait())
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
