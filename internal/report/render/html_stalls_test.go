package render

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// withLockedStall is sample with 200 ms of busy time: 83 ms in rebuild, 100 ms held up in receive,
// 12 ms of calls and faults, and 5 ms runnable. The other 900 ms that receive waits are idle.
func withLockedStall(rebuildName string) *profile.Profile {
	p := sample()
	rebuild := profile.PlaceOf([]profile.Frame{
		{Function: rebuildName, File: "src/app.c", Line: 60, Origin: profile.OriginOwn}, p.Sites[0].Stack[2],
	})
	receive, waker := p.Sites[3].Place(), profile.Waker{By: profile.ByThread, Thread: "writer", Count: 1, WaitNS: 1e8, Place: rebuild}
	p.StallNS, p.CPU = 1e7, []profile.Hotspot{{NS: 83e6, Place: rebuild}}
	p.Sites[0].KernelStacks = []profile.KernelStack{{Functions: []string{"ext4_write", "vfs_write"}, NS: 6e6}}
	for _, read := range []*profile.Site{&p.Sites[1], &p.Sites[3]} {
		read.HeldNS, read.Reason, read.WokenBy = 1e8, profile.ReasonLock, []profile.Waker{waker}
	}
	p.Peers = []profile.Peer{{Address: "127.0.0.1:5432", Process: "postgres", Exchanges: 4, WaitNS: 4e8, P50NS: 1e8, P99NS: 12e7, Place: receive}}
	held := profile.Slice{AtNS: 1e9, NS: 1e8, PID: 10, TID: 11, Thread: "reader", State: profile.CauseBlocked, Call: "read", Place: receive}
	runs := profile.Slice{AtNS: 9.9e8, NS: 6e7, PID: 10, TID: 10, Thread: "writer", State: profile.CauseCPU, Place: rebuild}
	p.Stalls = []profile.Stall{
		{AtNS: 1e9, NS: 1e8, PID: 10, TID: 11, Thread: "reader", Cause: profile.CauseBlocked, Reason: profile.ReasonLock, Call: "read",
			Place: receive, WokenBy: &waker, Slices: []profile.Slice{runs, held}},
		{AtNS: 1e9, NS: 4e7, PID: 10, TID: 10, Thread: "writer", Cause: profile.CauseCPU, Place: rebuild, Slices: []profile.Slice{runs, held}},
	}
	return p
}

func busyTime(b tab) {
	b.openProfile(withLockedStall("rebuild"))
	b.expect(`document.querySelector("#summary dd").textContent`, advise.VerdictOf(withLockedStall("rebuild")).Summary)
	b.expectTexts("#flame-detail", "all: time ~200 ms (100%)")
	b.expectWidth("rebuild", "41.5%")
	b.expectWidth("held up: lock", "50%")
	b.expectWidth("ext4_write kernel", "3%")
	b.expect(`document.querySelector("#by-count").disabled`, "true")
	b.activate("[data-kind=syscall]")
	b.expectTexts("#flame-detail", "all: count ~1,000, toll ~10 ms (100%)")
	b.activate("#by-time")
	b.expectWidth("vfs_write", "60%")
	b.expectTexts("#peers td", "127.0.0.1:5432,postgres,4,400 ms,~100 ms,~120 ms,receive app.c:30")
	b.expectTexts("#held td", "receive app.c:30,read,a lock,100 ms,released by thread writer at rebuild app.c:60")
}

func hostRankings(b tab) {
	p := sample()
	p.Target.Host, p.Containers = true, map[string]string{"/pods/a.scope": "shop/cart-0/web"}
	p.Threads[0].Cgroup, p.Threads[1].PID, p.Threads[1].Cgroup = "/pods/a.scope", 11, "/db.service/main"
	b.openProfile(p)
	b.expectTexts("#processes td:is(:first-child, :nth-child(5))", "writer,shop/cart-0/web,reader,")
	b.expectTexts("#units td:first-child", "a.scope,db.service")
}

func stallTimelineZooms(b tab) {
	const spans = `[...document.querySelectorAll("#timeline button")].map(e => e.hidden ? "hidden" : e.style.left + "+" + e.style.width)`
	b.openProfile(withLockedStall("rebuild"))
	b.expectTexts("#stall-summary", "held up by a lock in read at receive app.c:30; released by thread writer at rebuild app.c:60")
	b.expectTexts("#timeline .thread", "reader (11),writer (10)")
	b.expect(spans, "0%+100%,0%+50%")
	b.activate("#zoom-in")
	b.expectTexts("#stall-range", "50 ms from 25 ms")
	b.activate("#timeline .own")
	b.expectTexts("#stall-range", "50 ms from 0 ns")
	b.expectTexts("#slice-detail", "writer (10), 50 ms from 0 ns: rebuild app.c:60: running\n  at rebuild app.c:60\n  at main app.c:99")
	b.press("+" + strings.Repeat(kb.ArrowRight, 20))
	b.expectTexts("#stall-range", "25 ms from 75 ms")
	b.expect(spans, "0%+100%,hidden")
	b.press(kb.Escape)
	b.expect(spans, "0%+100%,0%+50%")
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("#timeline").dispatchEvent(new WheelEvent("wheel", {ctrlKey: true, deltaY: -1}))`))
	b.expectTexts("#stall-range", "80 ms from 0 ns")
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("#stall-choice").focus()`), chromedp.KeyEvent(kb.ArrowDown))
	b.expectTexts("#timeline .thread", "writer (10),reader (11)")

	const name = `</script><img src=x onerror=hit=1>`
	b.openProfile(withLockedStall(name))
	b.expectTexts("#timeline .own", name+" app.c:60: running")
	b.expect("[window.hit, document.images.length]", ",0")
}

// perfettoInDevTools has the trace model of Chromium's own DevTools read the timeline.
func perfettoInDevTools(b tab) {
	var out bytes.Buffer
	if err := Perfetto(&out, withLockedStall("rebuild")); err != nil {
		b.Fatal(err)
	}
	b.do(chromedp.Navigate("devtools://devtools/bundled/devtools_app.html"))
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`void (async () => {
		const model = (await import("./models/trace/trace.js")).TraceModel.Model.createWithAllHandlers();
		await model.parse(%s.traceEvents);
		const parsed = model.parsedTrace(), lines = [];
		const walk = (node, indent) => {
			lines.push(indent + node.entry.name + " " + node.entry.ts + "+" + node.entry.dur);
			node.children.forEach((child) => walk(child, indent + " "));
		};
		for (const thread of (parsed.data ?? parsed).Renderer.processes.get(10).threads.values()) {
			lines.push(thread.name);
			thread.tree.roots.forEach((root) => walk(root, " "));
		}
		return lines.join("\n");
	})().catch(String).then((text) => { window.read = text; })`, &out)))
	b.expect("window.read", `writer
 rebuild app.c:60: running 990000+10000
 stall: computing at rebuild app.c:60 1000000+40000
  rebuild app.c:60: running 1000000+40000
 rebuild app.c:60: running 1040000+10000
reader
 stall: held up by a lock in read at receive app.c:30; released by thread writer at rebuild app.c:60 1000000+100000
  receive app.c:30: held up in read 1000000+100000`)
}

func TestPprofHasSamplesAndKernelFrames(t *testing.T) {
	var out bytes.Buffer
	if err := Pprof(&out, withLockedStall("rebuild")); err != nil {
		t.Fatal(err)
	}
	parsed, err := pprof.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, sample := range parsed.Sample {
		for i, n := range sample.Value {
			if kind := parsed.SampleType[i].Type; n > 0 && (kind == "cpu" || kind == "held") {
				got[kind+" "+sample.Location[0].Line[0].Function.Name+" < "+sample.Location[1].Line[0].Function.Name] += n
			}
		}
	}
	if d := cmp.Diff(map[string]int64{
		"cpu rebuild < main": 83e6, "cpu ext4_write < vfs_write": 6e6, "cpu [write] < wrapper": 2.8e6, "cpu [read] < wrapper": 1.2e6,
		"cpu [minor] < wrapper": 2e6, "cpu [timer] < thread writer": 8e6, "held [read] < wrapper": 1e8,
	}, got); d != "" {
		t.Error(d)
	}
}
