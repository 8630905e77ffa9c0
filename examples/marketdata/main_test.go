package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestLogsEachNewHigh(t *testing.T) {
	result := testenv.Run(t, exec.Command(testenv.Go(t, "."), "-d", "200ms"))
	if !regexp.MustCompile(`\n[1-9]\d* quotes, 0 log records dropped\n$`).MatchString(result.Stdout) || result.Status != 0 {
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
