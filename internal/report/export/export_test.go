package export

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// churner is a fixture that does one round of work when asked.
type churner struct {
	in  io.WriteCloser
	out io.Reader
}

func pipesOf(cmd *exec.Cmd) churner { return churner{must(cmd.StdinPipe()), must(cmd.StdoutPipe())} }

func (c churner) round() {
	must(c.in.Write([]byte{1}))
	must(c.out.Read(make([]byte, 1)))
}

// serve starts an exporter and returns its address.
func serve(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stderr := bufio.NewScanner(must(cmd.StderrPipe()))
	testenv.Start(t, cmd)
	var said string
	for stderr.Scan() {
		if _, address, ok := strings.Cut(stderr.Text(), "serving http://"); ok {
			return strings.TrimSuffix(address, MetricsPath)
		}
		said += stderr.Text() + "\n"
	}
	t.Fatal("the exporter ended:", said)
	return ""
}

func launch(t *testing.T, backend string) (*exec.Cmd, churner, string) {
	t.Helper()
	if backend == profile.BackendEBPF {
		testenv.Root(t)
	}
	cmd := exec.Command(testenv.Ringtoll(t), "export", "--backend", backend, "--listen", "0", "--", testenv.C(t, "testdata/churn.c"))
	target := pipesOf(cmd)
	return cmd, target, serve(t, cmd)
}

func get(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	response := must(http.Get("http://" + address + path))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func scrape(t *testing.T, address string) map[string]float64 {
	t.Helper()
	status, body := get(t, address, MetricsPath)
	if status != http.StatusOK {
		t.Fatal(body)
	}
	values := map[string]float64{}
	for line := range strings.Lines(body) {
		if space := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "ringtoll_") {
			values[line[:space]] = must(strconv.ParseFloat(strings.TrimSpace(line[space:]), 64))
		}
	}
	return values
}

func expectNoFall(t *testing.T, before, after map[string]float64) {
	t.Helper()
	for name, was := range before {
		if now, ok := after[name]; !ok || now < was && name != "ringtoll_threads" && name != "ringtoll_complete" {
			t.Errorf("%s went from %v to %v", name, was, now)
		}
	}
}

func TestCountersAreExactAndSurviveTheirThreads(t *testing.T) {
	for _, backend := range []string{profile.BackendEBPF, profile.BackendPtrace} {
		t.Run(backend, func(t *testing.T) {
			exporter, target, address := launch(t, backend)
			if !strings.HasPrefix(address, "127.0.0.1:") {
				t.Errorf("a bare port is on %s", address)
			}
			var last map[string]float64
			for round := 1.0; round <= 5; round++ {
				target.round()
				now := scrape(t, address)
				expectNoFall(t, last, now)
				good, bad := now[`ringtoll_syscalls_total{syscall="getppid"}`], now[`ringtoll_syscall_errors_total{errno="EBADF",syscall="dup"}`]
				if good != 1000*round || bad != 100*round {
					t.Fatalf("round %v: %v", round, now)
				}
				last = now
			}
			want := map[string]float64{profile.BackendEBPF: 5000}[backend] // ptrace cannot time a call
			if got := last[`ringtoll_syscall_duration_seconds_count{syscall="getppid"}`]; got != want {
				t.Errorf("%v calls in the histogram", got)
			}
			target.in.Close()
			if err := exporter.Wait(); err != nil {
				t.Error("after the target's end:", err)
			}
		})
	}
}

func TestPrometheusAcceptsAndStoresTheMetrics(t *testing.T) {
	promtool := testenv.Program(t, "promtool", "prometheus")
	_, target, address := launch(t, profile.BackendEBPF)
	target.round()

	_, metrics := get(t, address, MetricsPath)
	lint := exec.Command(promtool, "check", "metrics")
	lint.Stdin = strings.NewReader(metrics)
	if result := testenv.Run(t, lint); result.Status != 0 {
		t.Errorf("%+v", result)
	}

	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: ringtoll, scrape_interval: 2s, static_configs: [{targets: [%q]}]}]", address)
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	server := exec.Command(testenv.Program(t, "prometheus", "prometheus"),
		"--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	server.Dir, server.Stderr = dir, log
	testenv.Start(t, server)
	listening := regexp.MustCompile(`"Listening on" address=(127\.0\.0\.1:\d+)\n`)
	testenv.Eventually(t, "Prometheus has the count", func() bool {
		match := listening.FindSubmatch(must(os.ReadFile(log.Name())))
		if match == nil {
			return false
		}
		_, answer := get(t, string(match[1]), "/api/v1/query?query="+url.QueryEscape(`ringtoll_syscalls_total{syscall="getppid"}`))
		return strings.Contains(answer, `"1000"]`)
	})
}

func TestAlertRules(t *testing.T) {
	if result := testenv.Run(t, exec.Command(testenv.Program(t, "promtool", "prometheus"), "test", "rules", "testdata/rules_test.yml")); result.Status != 0 {
		t.Errorf("%+v", result)
	}
}

// callsFrom counts the getppid calls in a served profile that were made from function.
func callsFrom(t *testing.T, address, query, function string) (count int64) {
	t.Helper()
	_, body := get(t, address, ProfilePath+query)
	for _, sample := range must(pprof.ParseData([]byte(body))).Sample {
		for _, location := range sample.Location {
			if sample.HasLabel("name", "getppid") && location.Line[0].Function.Name == function {
				count += sample.Value[0]
			}
		}
	}
	return count
}

func TestProfileEndpoint(t *testing.T) {
	_, target, address := launch(t, profile.BackendPtrace)
	target.round()
	if got := callsFrom(t, address, "", "work"); got != 1000 {
		t.Errorf("%d calls since the start", got)
	}
	if got := callsFrom(t, address, "?seconds=0.1", "work"); got != 0 {
		t.Errorf("%d calls while the target was idle", got)
	}
	for _, seconds := range []string{"", "0", "-1", "NaN", "301", "soon"} {
		if status, _ := get(t, address, ProfilePath+"?seconds="+seconds); status != http.StatusBadRequest {
			t.Errorf("seconds=%s gives status %d", seconds, status)
		}
	}
}

// The unit's capabilities alone must be enough to count another user's calls and name their lines.
func TestCapabilitiesOfTheSystemdUnit(t *testing.T) {
	testenv.Root(t)
	setpriv := testenv.Program(t, "setpriv", "util-linux")
	unit := must(os.ReadFile("../../../packaging/systemd/ringtoll-export@.service"))
	granted := regexp.MustCompile(`AmbientCapabilities=(.*)`).FindSubmatch(unit)[1]
	capabilities := strings.NewReplacer("cap_", "+", " ", ",").Replace(strings.ToLower(string(granted)))

	fixture := exec.Command(testenv.C(t, "testdata/churn.c"))
	target := pipesOf(fixture)
	testenv.Start(t, fixture)
	exporter := exec.Command(setpriv, "--reuid", "65534", "--regid", "65534", "--clear-groups", "--inh-caps", capabilities,
		"--ambient-caps", capabilities, testenv.Ringtoll(t), "export", "--listen", "0", "-p", strconv.Itoa(fixture.Process.Pid))
	address := serve(t, exporter)
	target.round()
	if got := scrape(t, address)[`ringtoll_syscalls_total{syscall="getppid"}`]; got != 1000 {
		t.Errorf("%v calls", got)
	}
	testenv.Eventually(t, "the calls have a name", func() bool { return callsFrom(t, address, "", "work") > 0 })

	if err := errors.Join(exporter.Process.Signal(syscall.SIGTERM), exporter.Wait()); err != nil {
		t.Error("stopping it as systemd does:", err)
	}
	target.round()
}

func TestBadAddresses(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	for address, want := range map[string]string{
		taken.Addr().String(): "is already in use; choose another port with --listen",
		"localhost":           "give HOST:PORT",
		"127.0.0.1:99999":     "give HOST:PORT",
		"-1":                  "give HOST:PORT",
		"":                    "give HOST:PORT",
	} {
		result := testenv.Run(t, exec.Command(testenv.Ringtoll(t), "export", "--listen", address, "--", "echo", "started"))
		if result.Status != 125 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("--listen %q: %+v", address, result)
		}
	}
}

// replay is a session that gives one prepared profile after another.
type replay struct {
	live.Session
	profiles chan *profile.Profile
}

func (r replay) Snapshot() (*profile.Profile, error) { return <-r.profiles, nil }

func TestLabelsAreBoundedAndTimesNeverFall(t *testing.T) {
	session := replay{profiles: make(chan *profile.Profile, 1)}
	server := httptest.NewServer(newHandler(session))
	defer server.Close()
	scrapeWith := func(names int, cpuNS int64) map[string]float64 {
		p := &profile.Profile{Complete: true, Target: profile.Target{Name: "a\"\n\xff"}}
		p.Totals.Syscalls = []profile.Syscall{{Name: "read", CPUNS: &cpuNS, WaitNS: new(int64), Latency: []int64{9: 1, 10: 2, 40: 4}}}
		for i := range names {
			p.Totals.Syscalls = append(p.Totals.Syscalls,
				profile.Syscall{Name: fmt.Sprint("syscall_", i), Count: 1, Errnos: map[string]int64{fmt.Sprint("errno_", i): 1}})
			p.Totals.Interrupts = append(p.Totals.Interrupts, profile.Interrupt{Name: fmt.Sprint("irq:\xff", names-i), Count: 1})
		}
		session.profiles <- p
		return scrape(t, server.Listener.Addr().String())
	}
	few, many := scrapeWith(100, 2e9), scrapeWith(5000, 1e9)
	expectNoFall(t, few, many)
	if len(many) != len(few) {
		t.Errorf("the series grew from %d to %d", len(few), len(many))
	}
	for name, want := range map[string]float64{
		"ringtoll_complete":                                                          1,
		`ringtoll_syscalls_total{syscall="other"}`:                                   5000,
		`ringtoll_interrupts_total{interrupt="irq:other"}`:                           5000 - mostDeviceInterrupts,
		`ringtoll_syscall_duration_seconds_bucket{syscall="read",le="1.024e-06"}`:    1,
		`ringtoll_syscall_duration_seconds_bucket{syscall="read",le="17.179869184"}`: 3,
		`ringtoll_syscall_duration_seconds_count{syscall="read"}`:                    7,
	} {
		if many[name] != want {
			t.Errorf("%s = %v, want %v", name, many[name], want)
		}
	}
}
