package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minWidePolls = 100
	// epollCalls is the cost of one epoll_wait, in empty syscalls.
	epollCalls = 3
)

// widePoll finds calls that hand the kernel a long list of descriptors to look through each time.
func widePoll(a *analysis) {
	for _, polls := range a.open.calls(pollCalls...).mostly(profile.TraitWide).byLine() {
		n := polls.count()
		remains := n * epollCalls * a.Prices.SyscallNS
		saving := a.withLayers(a.cost(polls)-remains, polls)
		// select is told only the highest number, so the time has to confirm that there were many.
		if n < minWidePolls || a.cost(polls) < epollCalls*remains || !a.worth(saving) {
			continue
		}
		a.report(report{
			topic: "wide-poll", savingNS: saving, blamed: polls,
			summary: fmt.Sprintf("%s each took %s to look through a list of %d descriptors or more",
				a.amount(n, polls[0].Name+" call", polls), units.Duration(a.cost(polls)/n), profile.WideDescriptors),
		})
	}
}
