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
			topic: "signal-storm", savingNS: saving, blamed: signals, also: signals,
			summary: a.amount(n, row.Name+" signal", nil) + " were delivered",
		}
		senders := a.open.calls("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal").foreground()
		switch {
		case len(signals) > 0 && signals[0].Cause != "":
			r.summary += ", raised by an instruction (" + signals[0].Cause + ")"
			r.topic = "signal-storm/instruction"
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
