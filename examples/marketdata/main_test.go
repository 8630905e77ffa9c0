package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEveryRungLogsEachNewHigh(t *testing.T) {
	for name := range rungs {
		t.Run(name, func(t *testing.T) {
			if name == "xdp" {
				testenv.Root(t)
			}
			expectHighs(t, testenv.Run(t, exec.Command(testenv.Go(t, "."), "-via", name, "-d", "50ms")))
		})
	}
}

func expectHighs(t *testing.T, result testenv.Result) {
	if !regexp.MustCompile(`\n[1-9]\d* quotes, \d+ lost, 0 log records dropped\n$`).MatchString(result.Stdout) || result.Status != 0 {
		t.Fatalf("status %d:\n%s%s", result.Status, result.Stdout, result.Stderr)
	}
	lines := strings.Split(strings.TrimSpace(result.Stdout), "\n")
	var highs book
	for _, line := range lines[:len(lines)-1] {
		var n, symbol, price uint32
		if _, err := fmt.Sscanf(line, "quote %d: symbol %d reached %d", &n, &symbol, &price); err != nil || price <= highs[symbol] {
			t.Fatalf("%q is no new high: %v", line, err)
		}
		highs[symbol] = price
	}
}

func TestPassesCheck(t *testing.T) {
	for _, backend := range []string{"ptrace", "ebpf"} {
		t.Run(backend, func(t *testing.T) {
			if backend == "ebpf" {
				testenv.Root(t)
			}
			check := func(warmUp time.Duration, flags ...string) testenv.Result {
				return testenv.Run(t, exec.Command(testenv.Ringtoll(t), append([]string{
					"check", "--backend", backend, "--thread", "hot", "--after", warmUp.String(), "--max", "syscalls=0", "--max", "faults=0",
					"--", testenv.Go(t, "."), "-d", (2 * warmUp).String(),
				}, flags...)...))
			}
			// On a busy machine the warm-up takes longer.
			until := func(status int, flags ...string) testenv.Result {
				for warmUp := 500 * time.Millisecond; ; warmUp *= 2 {
					result := check(warmUp, flags...)
					if result.Status == status {
						return result
					}
					t.Logf("%q after %v: status %d:\n%s", flags, warmUp, result.Status, result.Stderr)
					if warmUp >= 16*time.Second {
						t.Fatalf("%q: the status was never %d", flags, status)
					}
				}
			}
			if result := until(0); !strings.Contains(result.Stdout, " reached ") {
				t.Errorf("nothing was logged:\n%s", result.Stdout)
			}
			if backend == "ebpf" {
				if result := until(0, "-via", "xdp"); !strings.Contains(result.Stdout, " reached ") {
					t.Errorf("nothing came through AF_XDP:\n%s", result.Stdout)
				}
			} else if result := until(1, "-via", "gso"); !strings.Contains(result.Stderr, "recvmmsg") {
				t.Errorf("the receiving is not named:\n%s", result.Stderr)
			}
			if result := until(1, "-naive"); !strings.Contains(result.Stderr, "rt_sigreturn") {
				t.Errorf("the preemptions are not named:\n%s", result.Stderr)
			}
		})
	}
}

// Without optimisation, functions that have no stack check can outgrow what the linker allows.
func TestBuildsForTheDebugger(t *testing.T) {
	cmd := exec.Command("go", "build", "-gcflags=github.com/ringtoll/ringtoll/...=-N -l", "-ldflags=-w", "-o", os.DevNull, ".")
	if result := testenv.Run(t, cmd); result.Status != 0 {
		t.Errorf("%.2000s", result.Stderr)
	}
}
