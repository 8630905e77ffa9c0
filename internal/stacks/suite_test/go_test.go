package suite_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestHTTPClientGoroutinesLeadToTheirCaller(t *testing.T) {
	testenv.Root(t)
	testenv.HostOnly(t, "it takes too long in a guest")
	const source = "../testdata/gofetch/main.go"
	first, second := testenv.Line(t, source, "line:first"), testenv.Line(t, source, "line:second")
	var urls [2]string
	for i := range urls {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) }))
		defer server.Close()
		urls[i] = server.URL
	}
	for name, c := range map[string]struct {
		urls  []string
		lines []int // by URL; 0 for none of the user's
	}{
		"one line":            {urls[:1], []int{first}},
		"a line for each":     {urls[:], []int{first, second}},
		"two lines, one peer": {[]string{urls[0], urls[0]}, []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"profile", "--format", "json", "--", testenv.Go(t, "../testdata/gofetch", "-ldflags=-s -w"), "15"}
			result := testenv.Run(t, exec.Command(testenv.Ringtoll(t), append(args, c.urls...)...))
			var report struct {
				Sites []profile.Site
				Peers []profile.Peer
			}
			if err := json.Unmarshal([]byte(result.Stderr), &report); err != nil {
				t.Fatal(err, result.Stderr)
			}
			ownLine := func(stack []profile.Frame) int {
				if at := slices.IndexFunc(stack, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn }); at >= 0 {
					return stack[at].Line
				}
				return 0
			}
			for i, want := range c.lines {
				at := slices.IndexFunc(report.Peers, func(p profile.Peer) bool { return "http://"+p.Address == c.urls[i] })
				if at < 0 || ownLine(report.Peers[at].Stack) != want {
					t.Errorf("want %s at line %d, got %+v", c.urls[i], want, report.Peers)
				}
			}
			connects := map[int]int64{}
			for _, site := range report.Sites {
				if site.Kind == profile.KindSyscall && site.Name == "connect" {
					connects[ownLine(site.Stack)] += site.Count
				}
			}
			t.Log("connects by line:", connects)
			for line := range connects {
				if line != 0 && !slices.Contains(c.lines, line) {
					t.Errorf("connect stands at line %d", line)
				}
			}
			for _, line := range c.lines {
				if connects[line] == 0 {
					t.Errorf("no connect stands at line %d", line)
				}
			}
		})
	}
}
