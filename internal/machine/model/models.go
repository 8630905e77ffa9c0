package model

import (
	"errors"
	"math"
	"runtime"

	"github.com/ringtoll/ringtoll/internal/machine/host"
)

// Times are in nanoseconds.
const (
	microsecond = 1e3
	millisecond = 1e6
	second      = 1e9
)

const lowerBound = "With an empty call's price this is a lower bound: the call's work and the cache refill come on top."

// All lists the models.
var All = []Model{rateModel, budgetModel, tlbModel, irqModel, softirqModel, batchModel, switchModel, blockModel, sliceModel}

var rateModel = Model{
	Name: "rate", Question: "What share of a core does this rate of calls take?",
	Inputs: []Input{
		{Name: "rate", Unit: Rate, Usage: "calls a second", assumed: 100_000},
		{Name: "cost", Unit: Time, Usage: "the price of one call", price: emptyCall},
		{Name: "share", Unit: Share, Usage: "the share of a core that calls may take", assumed: 0.1},
	},
	solve: func(s *sheet) error {
		if s.put("share of a core", Share, "{rate} x {cost}", s.get("rate")*s.get("cost")/second) > 1 {
			s.note("That is more than one core can do.")
		}
		s.put("highest rate", Rate, "{share} / {cost}", s.get("share")/s.get("cost")*second)
		s.note(lowerBound)
		return nil
	},
}

var budgetModel = Model{
	Name: "budget", Question: "How much of a latency target do a request's calls take?",
	Inputs: []Input{
		{Name: "calls", Unit: Count, Usage: "calls in one request", assumed: 100},
		{Name: "cost", Unit: Time, Usage: "the price of one call", price: emptyCall},
		{Name: "target", Unit: Time, Usage: "the latency target", assumed: millisecond},
	},
	solve: func(s *sheet) error {
		toll := s.put("toll", Time, "{calls} x {cost}", s.get("calls")*s.get("cost"))
		s.put("share of the target", Share, "{toll} / {target}", toll/s.get("target"))
		s.note(lowerBound)
		return nil
	},
}

var tlbModel = Model{
	Name: "tlb", Question: "What does refilling the TLB cost after a change of address space?",
	Inputs: []Input{
		{Name: "pages", Unit: Count, Usage: "pages that the code touches afterwards", assumed: 64},
		{Name: "entries", Unit: Count, Usage: "entries in the TLB", setting: tlbEntries, assumed: 1536},
		{Name: "walk", Unit: Time, Usage: "the price of one page-table walk", price: row("indirect/tlb-walk")},
		{Name: "pcid", Unit: Switch, Usage: "whether TLB entries are tagged with their address space", setting: taggedTLB},
	},
	solve: func(s *sheet) error {
		s.put("untagged refill", Time, "min({pages}, {entries}) x {walk}", min(s.get("pages"), s.get("entries"))*s.get("walk"))
		s.put("refill", Time, "0 if {pcid}, else {untagged refill}", (1-s.get("pcid"))*s.get("untagged refill"))
		s.note("Only without PCID is the refill paid: at every switch between processes and, under KPTI, at every syscall.")
		return nil
	},
}

var irqModel = Model{
	Name: "irq", Question: "How many interrupts a second can one line and one core take?",
	Inputs: []Input{
		{Name: "masked", Unit: Time, Usage: "how long the line is masked for each", assumed: 1.5 * microsecond},
		{Name: "total", Unit: Time, Usage: "all the work for each, the deferred part included", sameAs: "masked"},
		{Name: "rate", Unit: Rate, Usage: "interrupts offered, by default 10 GbE's full frames", assumed: 812_744},
	},
	solve: func(s *sheet) error {
		if s.get("total") < s.get("masked") {
			return errors.New("--total includes --masked, so it cannot be shorter")
		}
		s.put("line ceiling", Rate, "1 / {masked}", second/s.get("masked"))
		core := s.put("core ceiling", Rate, "1 / {total}", second/s.get("total"))
		if s.put("share of a core", Share, "{rate} / {core ceiling}", s.get("rate")/core) > 1 {
			s.note("The ceiling is under the rate: coalesce interrupts, poll, or spread them over several queues.")
		}
		return nil
	},
}

var softirqModel = Model{
	Name: "softirq", Question: "How many packets does one round of the receive softirq handle?",
	Inputs: []Input{
		{Name: "budget", Unit: Count, Usage: "net.core.netdev_budget", setting: sysctl("netdev_budget", 1), assumed: 300},
		{Name: "time-limit", Unit: Time, Usage: "net.core.netdev_budget_usecs", setting: sysctl("netdev_budget_usecs", microsecond), assumed: 8 * millisecond},
		{Name: "cost", Unit: Time, Usage: "the work for one packet", assumed: 10 * microsecond},
		{Name: "weight", Unit: Count, Usage: "packets in one poll of a device", assumed: 64},
	},
	solve: func(s *sheet) error {
		byTime, weight := s.get("time-limit")/s.get("cost"), s.get("weight")
		packets := s.put("packets", Count, "min({budget}, {time-limit} / {cost})", min(s.get("budget"), byTime))
		s.put("in whole polls", Count, "{packets} rounded up to a multiple of {weight}", math.Ceil(packets/weight)*weight)
		if byTime < s.get("budget") {
			s.note("The round is bound by time.")
		} else {
			s.note("The round is bound by count.")
		}
		return nil
	},
}

var batchModel = Model{
	Name: "batch", Question: "What is left of a fixed cost for each item of a batch?",
	Inputs: []Input{
		{Name: "cost", Unit: Time, Usage: "the fixed cost of one call or interrupt", price: emptyCall},
		{Name: "size", Unit: Count, Usage: "items in a batch", assumed: 64},
	},
	solve: func(s *sheet) error {
		s.put("cost of an item", Time, "{cost} / {size}", s.get("cost")/s.get("size"))
		s.note("Each item's own work stays, and the first item waits for the batch to fill.")
		return nil
	},
}

var switchModel = Model{
	Name: "switch", Question: "What does a context switch cost once the caches are refilled?",
	Inputs: []Input{
		{Name: "direct", Unit: Time, Usage: "the switch itself", price: directSwitch},
		{Name: "working-set", Unit: Size, Usage: "the memory that the task touches afterwards", assumed: 32 << 10},
		{Name: "refill", Unit: Time, Usage: "the price of refilling one cache line", price: row("indirect/line-refill")},
	},
	solve: func(s *sheet) error {
		tail := s.put("tail", Time, "{working-set} / 64 B x {refill}", s.get("working-set")/64*s.get("refill"))
		s.put("total", Time, "{direct} + {tail}", s.get("direct")+tail)
		s.note("This takes every line to be evicted. `ringtoll bench indirect/switch` measures how many are.")
		return nil
	},
}

var blockModel = Model{
	Name: "block", Question: "What does a read cost when it blocks?",
	Inputs: []Input{
		{Name: "cached", Unit: Time, Usage: "a read that does not block", price: row("switch/read-cached")},
		{Name: "switch", Unit: Time, Usage: "one context switch", price: directSwitch},
		{Name: "wakeup", Unit: Time, Usage: "waking a sleeping thread", price: wakeUp},
		{Name: "device", Unit: Time, Usage: "the device's own latency", zeroOK: true},
	},
	solve: func(s *sheet) error {
		s.put("blocking read", Time, "{cached} + 2 x {switch} + {wakeup} + {device}",
			s.get("cached")+2*s.get("switch")+s.get("wakeup")+s.get("device"))
		return nil
	},
}

var sliceModel = Model{
	Name: "slice", Question: "What does a time slice cost in switches, and in waiting?",
	Inputs: []Input{
		{Name: "switch", Unit: Time, Usage: "one context switch", price: directSwitch},
		{Name: "slice", Unit: Time, Usage: "the time slice", setting: slice, assumed: 3 * millisecond},
		{Name: "tasks", Unit: Count, Usage: "runnable tasks on one CPU", assumed: 8},
	},
	solve: func(s *sheet) error {
		s.put("overhead", Share, "{switch} / ({slice} + {switch})", s.get("switch")/(s.get("slice")+s.get("switch")))
		s.put("wait", Time, "({tasks} - 1) x {slice}", (s.get("tasks")-1)*s.get("slice"))
		return nil
	},
}

func sysctl(name string, scale float64) func(host.Tree) (float64, bool) {
	return func(t host.Tree) (float64, bool) {
		n, ok := t.Int("/proc/sys/net/core/" + name)
		return float64(n) * scale, ok
	}
}

func slice(t host.Tree) (float64, bool) {
	ns, ok := t.SliceNS()
	return float64(ns), ok
}

func tlbEntries(t host.Tree) (float64, bool) {
	n, ok := t.IntField("/proc/cpuinfo", "TLB size") // only AMD CPUs have this line
	return float64(n), ok
}

func taggedTLB(t host.Tree) (float64, bool) {
	if runtime.GOARCH == "arm64" || t.HasFlag("pcid") { // arm64 always has ASIDs
		return 1, true
	}
	return 0, t.Exists("/proc/cpuinfo")
}
