package suite_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const delaysSource = "testdata/delays.c"

func (r rig) lineOf(marker string) int { return testenv.Line(r, delaysSource, "line:"+marker) }

func passesThrough(p profile.Place, function string) bool {
	return slices.ContainsFunc(p.Stack, func(f profile.Frame) bool { return f.Function == function })
}

func (r rig) expectPeer(o outcome) {
	r.Helper()
	const exchanges, delayNS = 10, 30_000_000
	if len(o.Peers) != 1 {
		r.Fatalf("got the peers %+v", o.Peers)
	}
	peer := o.Peers[0]
	equal(r, "exchanges", peer.Exchanges, exchanges)
	equal(r, "replies", profile.Value(o.Totals.Replies), exchanges)
	equal(r, "the line", peer.Line, r.lineOf("request"))
	// A busy machine can only lengthen a wait.
	if peer.WaitNS < exchanges*delayNS || peer.P50NS < delayNS*9/10 || peer.P99NS < peer.P50NS || peer.WaitNS > o.DurationNS {
		r.Errorf("got %+v", peer)
	}
}

func TestPeersHoweverTheProgramWaits(t *testing.T) {
	onEBPF(t, func(r rig) {
		for way, call := range map[string]string{"read tcp": "read", "poll unix": "poll", "epoll tcp": "epoll_"} {
			o := r.launch(append([]string{r.c("delays"), "ask"}, strings.Fields(way)...)...)
			r.expectPeer(o)
			var reasons []string
			for _, site := range o.Sites {
				if site.Kind == profile.KindSyscall && site.Function == "ask" && strings.Contains(site.Name, call) && site.HeldNS > 0 && !*site.Idle {
					reasons = append(reasons, site.Reason)
				}
				if site.Line == r.lineOf("delay") && site.Kind == profile.KindSyscall {
					equal(r, "what a sleep within a request is", fmt.Sprint(*site.Idle, " ", site.WokenBy[0].By), "false timer")
				}
			}
			equal(r, "why "+way+" is held up", fmt.Sprint(reasons), "[reply]")
		}
	})
}

func TestPeerOfAConnectionOlderThanTheRecording(t *testing.T) {
	onEBPF(t, func(r rig) {
		for _, family := range []string{"tcp", "unix"} {
			p := r.start(r.c("delays"), "ask", "read", family, "old").expect("ready")
			observer := r.attach(p.pid)
			p.nudge().expect("done")
			o := observer.interrupt()
			r.expectPeer(o)
			equal(r, "the process", o.Peers[0].Process, "downstream")
		}
	})
}

// The server's session tickets come at once, and must not pass for its reply.
func TestPeerUnderTLS(t *testing.T) {
	testenv.HostOnly(t, "the guests have no Python")
	onEBPF(t, func(r rig) {
		const requests, delay = 5, 40 * time.Millisecond
		server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(delay) }))
		defer server.Close()
		script := fmt.Sprintf("import ssl, urllib.request as web\nfor timeout in [None, 60, None, 60, None]:\n"+
			" web.urlopen(%q, timeout=timeout, context=ssl._create_unverified_context()).read()", server.URL)
		o := r.launch(testenv.Python.Debian(r).Program, "-c", script)
		if len(o.Peers) != 1 {
			r.Fatalf("got the peers %+v", o.Peers)
		}
		var slow, heldNS int64
		for bucket, n := range o.Peers[0].Latency {
			if profile.PeerBucketStart(bucket+1) > int64(delay) {
				slow += n
			}
		}
		for _, site := range o.Sites {
			if site.Kind == profile.KindSyscall && site.Reason == profile.ReasonReply {
				heldNS += site.HeldNS
			}
		}
		equal(r, "exchanges, with the handshakes", o.Peers[0].Exchanges, 2*requests)
		// A busy machine can slow a handshake too, or keep the client from its wait.
		if slow < requests || heldNS < int64(requests*delay/2) {
			r.Errorf("%d slow exchanges, and %d ns held up by %+v", slow, heldNS, o.Peers[0])
		}
	})
}

func TestAServiceThatHungBeforeTheRecordingIsNotIdle(t *testing.T) {
	testenv.HostOnly(t, "the guests have no sock_diag")
	onEBPF(t, func(r rig) {
		p := r.start(r.c("delays"), "hang").expect("ready")
		words, saved := r.ringtoll("-d", "1s", "-p", strconv.Itoa(p.pid))
		o := r.load(testenv.Run(r, r.command(words...)), saved)
		reasons := map[string]string{}
		for _, site := range o.Sites {
			reasons[site.Function] += site.Reason
		}
		equal(r, "what they wait for", [3]string{reasons["by_read"], reasons["by_poll"], reasons["subscriber"]}, [3]string{"reply", "reply", ""})
		if len(o.Unanswered) != 1 || o.Unanswered[0].Connections != 3 || o.Unanswered[0].Inbound || o.Totals.Time.HeldNS < 2*9e8 {
			r.Errorf("got %+v and %+v", o.Unanswered, o.Totals.Time)
		}
		says(r, o.Stdout+o.Stderr, "stuck at by_")
	})
}

func TestAStallUnderAQuota(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	onEBPF(t, func(r rig) {
		ours, ok := proc.ForCPU(proc.Live.Cgroups(proc.Live.Process(os.Getpid())))
		if !ok {
			r.Skip("no cgroup here has the CPU controller")
		}
		dir := filepath.Join(ours.Dir, uniqueName("quota"))
		must(r, os.Mkdir(dir, 0o755))
		r.Cleanup(func() { testenv.Eventually(r, "the cgroup is empty", func() bool { return os.Remove(dir) == nil }) })
		limits, _ := filepath.Glob(dir + "/cpu.*")
		at := slices.IndexFunc(limits, func(name string) bool {
			return strings.HasSuffix(name, "quota_us") || strings.HasSuffix(name, "cpu.max")
		})
		if at < 0 {
			r.Skip("the CPU controller is not delegated to this cgroup")
		}
		must(r, os.WriteFile(limits[at], []byte("10000"), 0))
		o := r.launch("sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$1" turn cpu`, dir, r.c("delays"))
		stall := r.longestStall(o, "delays")
		equal(r, "the stall", fmt.Sprint(stall.Cause, ": ", stall.Reason, " of ", o.QuotaCPUs), "runnable: CPU quota of 0.1")
	})
}

func (r rig) longestStall(o outcome, thread string) profile.Stall {
	r.Helper()
	at := slices.IndexFunc(o.Stalls, func(s profile.Stall) bool { return s.Thread == thread })
	if at < 0 {
		r.Fatalf("got the stalls %+v", o.Stalls)
	}
	return o.Stalls[at]
}

func TestAStallOnALockNamesItsHolder(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	onEBPF(t, func(r rig) {
		o := r.launch(r.c("delays"), "turn", "lock")
		stall := r.longestStall(o, "delays")
		equal(r, "the stall", fmt.Sprint(stall.Cause, " ", stall.Reason, " ", stall.Line), fmt.Sprint("blocked lock ", r.lineOf("lock")))
		if w := stall.WokenBy; w == nil || w.Thread != "janitor" || w.Line != r.lineOf("unlock") {
			r.Errorf("it was woken by %+v", w)
		}
		equal(r, "the holder was in rebuild", slices.ContainsFunc(stall.Slices, func(s profile.Slice) bool { return s.Thread == "janitor" && s.Function == "rebuild" }), true)
		for _, site := range o.Sites {
			if site.Line == r.lineOf("idle") && site.Kind == profile.KindSyscall {
				equal(r, "the loop's wait is idle", *site.Idle, true)
			}
		}
	})
}

func TestStallsOnTheCPU(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	onEBPF(t, func(r rig) {
		// On a busy machine, the largest part may be the wait for a CPU.
		stall := r.longestStall(r.launch(r.c("delays"), "turn", "cpu"), "delays")
		if stall.Parts[profile.CauseCPU] < 100e6 || stall.Parts[profile.CauseBlocked] != 0 || !passesThrough(stall.Place, "rebuild") || !stall.Loop {
			r.Errorf("got %+v", stall)
		}
		words, saved := r.ringtoll("--stall", "1ms", "--", r.c("delays"), "turn", "fork")
		stall = r.longestStall(r.load(testenv.Run(r, r.command(words...)), saved), "delays")
		if stall.Cause != profile.CauseRunnable && stall.Reason != profile.ReasonFork {
			r.Errorf("got %+v", stall)
		}
		batch := r.launch(r.c("delays"), "batch")
		equal(r, "stalls of a batch job", len(batch.Stalls), 0)
		equal(r, "its hottest code", batch.CPU[0].Function, "rebuild")
	})
}

func TestTheInsideOfACall(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	onEBPF(t, func(r rig) {
		o := r.launch(r.c("delays"), "wide")
		site := slices.MaxFunc(o.Sites, func(a, b profile.Site) int { return cmp.Compare(profile.Value(a.CPUNS), profile.Value(b.CPUNS)) })
		if site.Name != "poll" || len(site.Inside) == 0 || site.Inside[0].Area != profile.AreaPoll || !slices.Contains(site.KernelStacks[0].Functions, "do_sys_poll") {
			r.Errorf("got %+v", site)
		}
	})
}

func TestAdoptedSleepersAreNotBookedAsRunning(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	onEBPF(t, func(r rig) {
		p := r.start(r.c("delays"), "doze").expect("ready")
		for range 3 {
			words, saved := r.ringtoll("-d", "100ms", "-p", strconv.Itoa(p.pid))
			for _, thread := range r.load(testenv.Run(r, r.command(words...)), saved).Threads {
				var inCalls int64
				for _, call := range thread.Syscalls {
					inCalls += profile.Value(call.CPUNS)
				}
				if inCalls > thread.Time.OnCPUNS || thread.Time.OnCPUNS > thread.Time.BlockedNS {
					r.Fatalf("%d ns in calls, of %+v", inCalls, thread.Time)
				}
			}
		}
	})
}

func TestPtraceSeesNoTimes(t *testing.T) {
	on(t, func(r rig) {
		o := r.launch(r.c("delays"), "ask", "read", "unix")
		if o.Peers != nil || o.Stalls != nil || o.CPU != nil || o.Sites[0].Idle != nil || o.Sites[0].WokenBy != nil || o.Sites[0].Inside != nil {
			r.Errorf("got %+v", o.Profile)
		}
	}, profile.BackendPtrace)
}
