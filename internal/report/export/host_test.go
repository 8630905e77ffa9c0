package export

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
)

// replaying returns a function that scrapes a profile.
func replaying(t *testing.T) func(*profile.Profile) map[string]float64 {
	session := replay{profiles: make(chan *profile.Profile, 1)}
	server := httptest.NewServer(newHandler(session))
	t.Cleanup(server.Close)
	return func(p *profile.Profile) map[string]float64 {
		session.profiles <- p
		return scrape(t, server.Listener.Addr().String())
	}
}

func countSeries(values map[string]float64, prefix string) (series int, sum float64) {
	for name, value := range values {
		if strings.HasPrefix(name, prefix) {
			series, sum = series+1, sum+value
		}
	}
	return series, sum
}

func TestPeersAndStalls(t *testing.T) {
	p := &profile.Profile{StallNS: 1e7, StallCounts: []profile.StallCount{{UpToNS: 1 << 24, Count: 1, NS: 1e7}, {UpToNS: 1 << 27, Count: 3, NS: 24e7}}}
	for i := range 100 {
		// The last bucket below 2^20 ns, and the first above.
		p.Peers = append(p.Peers, profile.Peer{Address: fmt.Sprint("db:", i), WaitNS: 3e6, Latency: []int64{79: 1, 80: 2}})
	}
	got := replaying(t)(p)
	for name, want := range map[string]float64{
		`peer_exchange_duration_seconds_bucket{peer="db:0",le="0.000524288"}`: 0,
		`peer_exchange_duration_seconds_bucket{peer="db:0",le="0.001048576"}`: 1,
		`peer_exchange_duration_seconds_bucket{peer="db:0",le="0.002097152"}`: 3,
		`peer_exchange_duration_seconds_sum{peer="db:0"}`:                     0.003,
		`peer_exchange_duration_seconds_count{peer="other"}`:                  3 * (100 - mostPeers),
		`stall_duration_seconds_bucket{le="0.016777216"}`:                     1,
		`stall_duration_seconds_bucket{le="0.067108864"}`:                     1,
		`stall_duration_seconds_bucket{le="0.134217728"}`:                     4,
		`stall_duration_seconds_sum`:                                          0.25,
	} {
		if value, ok := got["ringtoll_"+name]; !ok || value != want {
			t.Errorf("%s = %v, want %v", name, value, want)
		}
	}
}

func TestSeriesOfAHostStayBoundedUnderChurn(t *testing.T) {
	scrapeOf := replaying(t)
	var totals profile.Counts
	// Each round has processes, cgroups and units that were never seen before. The last is the
	// costliest, and the one before it the most held up.
	round := func(n, processes int, at time.Duration) map[string]float64 {
		p := &profile.Profile{Target: profile.Target{Host: true}, Prices: profile.Prices{SyscallNS: 1e9}, DurationNS: int64(at)}
		for i := range processes {
			name := fmt.Sprintf("job-%d-%d", n, processes-i)
			counts := profile.Counts{Syscalls: []profile.Syscall{{Name: "read", Count: 2}}, Time: &profile.Time{}}
			switch processes - i {
			case 1:
				counts.Syscalls[0].Count = 9
			case 2:
				counts.Syscalls[0].Count, counts.Time.HeldNS = 1, 3e9
			}
			p.Threads = append(p.Threads, profile.Thread{PID: n*1000 + i, TID: n*1000 + i, Process: name, Cgroup: "/" + name + ".service", Counts: counts})
			totals.Add(&counts)
		}
		p.Totals.Add(&totals)
		return scrapeOf(p)
	}
	for n := 1; n <= 3; n++ {
		got := round(n, 2*mostGroups, time.Duration(n)*time.Second)
		for _, what := range []string{"process", "cgroup", "unit"} {
			series, calls := countSeries(got, "ringtoll_"+what+"_syscalls_total")
			if series != mostGroups+1 || n == 1 && calls != got[`ringtoll_syscalls_total{syscall="read"}`] {
				t.Errorf("round %d: %d series by %s, with %v calls", n, series, what, calls)
			}
		}
		toll := got[fmt.Sprintf(`ringtoll_unit_estimated_toll_seconds_total{unit="job-%d-1.service"}`, n)]
		if held := got[fmt.Sprintf(`ringtoll_unit_held_seconds_total{unit="job-%d-2.service"}`, n)]; toll != 9 || held != 3 {
			t.Errorf("round %d: the leaders have %v and %v", n, toll, held)
		}
	}
	if series, _ := countSeries(round(4, 2, 2*lingering), "ringtoll_unit_syscalls_total"); series != 3 {
		t.Errorf("%d series after the churn", series)
	}
}

// stillHost has two processes, and tells what it is asked to watch.
type stillHost struct {
	live.Session
	watched chan []int
}

func (h stillHost) Watch(pids ...int) { h.watched <- pids }

func (stillHost) Snapshot() (*profile.Profile, error) {
	return &profile.Profile{Target: profile.Target{Host: true}, Threads: []profile.Thread{{PID: 1, TID: 1}, {PID: 2, TID: 2}}}, nil
}

func TestANamedProcessComesBeforeAScraper(t *testing.T) {
	host := stillHost{watched: make(chan []int)}
	server := httptest.NewServer(newHandler(host))
	defer server.Close()
	ask := func(query string) <-chan int {
		answered := make(chan int, 1)
		go func() {
			status, _ := get(t, server.Listener.Addr().String(), ProfilePath+query)
			answered <- status
		}()
		return answered
	}
	scraper := ask("?seconds=300")
	events := fmt.Sprint(<-host.watched, <-ask("?seconds=1"))
	person := ask("?seconds=0.01&pid=2")
	// Until its Watch is heard, the person's request holds the turn.
	events += fmt.Sprintln("", <-host.watched, <-scraper, <-ask("?pid=1"), <-host.watched, <-host.watched, <-person)
	if events != "[1] 503 [] 200 503 [2] [] 200\n" {
		t.Error(events)
	}
}
