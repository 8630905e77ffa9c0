package advise

import (
	"github.com/ringtoll/ringtoll/internal/profile"
)

// signalStorm finds signals that arrive often enough to cost real time.
func signalStorm(a *analysis) {
	for _, row := range a.Totals.Signals {
		signals := a.open.of(profile.KindSignal, row.Name)
		explained := len(signals) < len(a.all.of(profile.KindSignal, row.Name))
		n := float64(row.Count)
		// Without a price for signals, count the two crossings that each one takes at the least.
		saving := n * max(a.Prices.SignalNS, 2*a.Prices.SyscallNS)
		if explained || n < minEvents || !a.worth(saving) || row.Name == "SIGURG" && isGo(a) {
			continue
		}
		r := report{
			rule: "signal-storm", savingNS: saving, blamed: signals, also: signals,
			summary: a.amount(n, row.Name+" signal", nil) + " were delivered",
			fix: fix{
				general: "Pass the news through memory, with an eventfd or a condition variable to wake the reader. If a timer sends them, slow it.",
				golang:  "Pass the news through a channel, or a pipe between processes. If a timer or a profiler sends them, slow it.",
			},
			catch: "The thread then has to look for the news: nothing interrupts it.",
		}
		senders := a.open.calls("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal").foreground()
		switch {
		case len(signals) > 0 && signals[0].Cause != "":
			r.summary += ", raised by an instruction (" + signals[0].Cause + ")"
			r.fix = fix{general: "Test for the condition before the instruction, instead of catching its signal."}
			r.catch = "Some runtimes trap on purpose, for null checks or write barriers: then look for what makes this one common."
		case 2*senders.count() >= n:
			r.blamed = senders
			r.summary += ", sent from this line"
		default:
			r.blamed = nil // The line that a signal happens to land on is not its cause.
		}
		a.report(r)
	}
}

func isGo(a *analysis) bool {
	return len(a.all.where(func(s *profile.Site) bool { return s.Language == "go" })) > 0
}
