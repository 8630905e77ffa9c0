package noise

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func event(at int64, step causesStep, id uint32, name string) *causesEvent {
	e := &causesEvent{TimeNs: uint64(at), Step: step, Id: id}
	copy(e.Name.Text[:], name)
	return e
}

func TestExplain(t *testing.T) {
	leave := func(at int64) *causesEvent { return event(at, causesStepSTEP_LEAVE, 0, "") }
	for _, tc := range []struct {
		about  string
		events []*causesEvent
		gap    gap
		want   string
	}{
		{"nothing seen", nil, gap{0, 3000}, "[{{unseen hypervisor or hardware} 3000}]"},
		{"an IRQ inside a softirq", []*causesEvent{
			event(100, causesStepSTEP_SOFTIRQ, 3, ""), event(300, causesStepSTEP_IRQ, 36, "eth0"), leave(400), leave(900),
		}, gap{0, 1000}, "[{{softirq NET_RX} 700} {{irq 36 eth0} 100} {{entry entering and leaving the kernel} 200}]"},
		{"a tick that was waiting after a stall", []*causesEvent{
			event(4e6, causesStepSTEP_TIMER, 0, ""), event(4e6+10, causesStepSTEP_IS_TIMER, 0, "tick"), event(4e6+20, causesStepSTEP_IS_TIMER, 0, "other"), leave(4e6 + 500),
		}, gap{0, 4e6 + 500}, "[{{unseen hypervisor or hardware} 4000000} {{timer tick} 500}]"},
		{"a task that an NMI interrupts", []*causesEvent{
			event(0, causesStepSTEP_SWITCH, 9, "hog"), event(600, causesStepSTEP_NMI, 100, ""), event(1000, causesStepSTEP_SWITCH, 8, "me"),
		}, gap{0, 1000}, "[{{task hog} 900} {{nmi NMI} 100}]"},
		{"an arm64 IPI", []*causesEvent{
			event(0, causesStepSTEP_IRQ, 1, "IPI"), event(5, causesStepSTEP_IS_IPI, 0, "Rescheduling interrupts"), leave(50),
		}, gap{0, 50}, "[{{ipi Rescheduling} 50}]"},
		{"an interrupt that lost its end", []*causesEvent{
			event(0, causesStepSTEP_IPI, 0, "reschedule"), event(100, causesStepSTEP_TIMER, 0, ""), leave(150), leave(160), event(900, causesStepSTEP_TIMER, 0, ""),
		}, gap{200, 800}, "[{{unseen hypervisor or hardware} 600}]"},
	} {
		line := timeline{spinner: "me"}
		for _, e := range tc.events {
			line.apply(e)
		}
		if got := fmt.Sprint(line.explain(tc.gap)); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.about, got, tc.want)
		}
	}
}

func TestSharesAddUpWhateverTheEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	line, at := timeline{spinner: "me"}, int64(0)
	for range 2000 {
		g := gap{at + random.Int64N(500), 0}
		for range random.IntN(8) {
			at += random.Int64N(1000) - 100
			line.apply(event(at, causesStep(random.IntN(int(causesStepSTEP_SWITCH)+1)), random.Uint32N(20), []string{"me", "a", "b"}[random.IntN(3)]))
		}
		at = max(at, g.start) + 1 + random.Int64N(2*entryAllowanceNS)
		g.end = at
		left := g.length()
		for _, s := range line.explain(g) {
			if left -= s.ns; s.ns <= 0 {
				t.Fatalf("%+v has the share %+v", g, s)
			}
		}
		if left != 0 || len(line.segments) > 20 {
			t.Fatalf("%+v has %d ns left over, and %d segments are kept", g, left, len(line.segments))
		}
	}
}

func TestStatistics(t *testing.T) {
	g := newGatherer("")
	g.log = new(gapLog)
	g.log.start.Store(1)
	g.log.reached.Store(1e9 + 1)
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(1000) {
		g.add(Gap{NS: int64(n+1) * 1000, Cause: "task \x1b[2J"})
	}
	var r Report
	g.finish(&r)
	if got := []int64{r.Gaps, r.P50NS, r.P90NS, r.P99NS, r.P999NS, r.MaxNS}; !slices.Equal(got, []int64{1000, 500e3, 900e3, 990e3, 999e3, 1000e3}) || r.LostShare != 0.5005 {
		t.Errorf("got %v and a share of %v", got, r.LostShare)
	}
	if h := r.Histogram; len(h) != 10 || h[0] != (Bucket{1000, 2000, 1}) || h[9] != (Bucket{512e3, 1024e3, 489}) {
		t.Errorf("got %v", h)
	}
	if l := r.Longest; len(l) != longestKept || l[0].NS != 1000e3 || l[4].NS != 996e3 {
		t.Errorf("got %v", l)
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil || strings.Contains(text.String(), "\x1b") || !strings.Contains(text.String(), "1,000 gaps") {
		t.Errorf("%v: %q", err, &text)
	}
}

func TestAFullLogStillCountsEveryGap(t *testing.T) {
	log := &gapLog{durationNS: 1e6} // with no threshold, each turn of the loop is a gap
	log.read.Store(1<<64 - logGaps + 10)
	log.spin()
	total := log.overflowNS
	for _, g := range log.gaps {
		total += g.length()
	}
	if log.written.Load() > 10 || total != int64(log.spun()) {
		t.Errorf("wrote %d gaps, and %d of %d ns are counted", log.written.Load(), total, log.spun())
	}
}
