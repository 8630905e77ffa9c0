package window

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// StackKey is equal for sites of one kind and name whose frames read the same.
func StackKey(site *profile.Site) string {
	return string(site.Kind) + "\x00" + site.Name + framesKey(site.Stack)
}

func framesKey(stack []profile.Frame) string {
	var key strings.Builder
	for _, frame := range stack {
		for _, part := range []string{frame.Function, frame.File, strconv.Itoa(frame.Line), frame.Module} {
			key.WriteByte(0)
			key.WriteString(part)
		}
	}
	return key.String()
}

func sitesBetween(before, after []profile.Site) []profile.Site {
	earlier, _ := byStack(before)
	later, order := byStack(after)
	sites := []profile.Site{}
	for _, key := range order {
		site := later[key]
		if old := earlier[key]; old != nil {
			addSite(site, old, -1)
			subtractDetail(site, old)
		}
		if site.Idle != nil {
			site.Idle = new(profile.Value(site.WaitNS) > 2*site.HeldNS)
		}
		if site.Count > 0 || profile.Value(site.WaitNS) > 0 {
			sites = append(sites, *site)
		}
	}
	return sites
}

// byStack returns copies, which hold only the figures that add up.
func byStack(sites []profile.Site) (index map[string]*profile.Site, order []string) {
	index = make(map[string]*profile.Site, len(sites))
	for i := range sites {
		s := &sites[i]
		key := StackKey(s)
		if index[key] == nil {
			order = append(order, key)
			index[key] = &profile.Site{
				Kind: s.Kind, Name: s.Name, Truncated: s.Truncated, Language: s.Language, Hint: s.Hint, Background: s.Background,
				Threads: map[string]int64{}, Idle: s.Idle, Reason: s.Reason, WokenBy: s.WokenBy, Inside: s.Inside, KernelStacks: s.KernelStacks,
			}
			index[key].SetPlace(s.Place())
		}
		addSite(index[key], s, 1)
	}
	return index, order
}

func addSite(to, from *profile.Site, sign int64) {
	add := func(a, b int64) int64 { return max(a+sign*b, 0) }
	to.Estimated = to.Estimated || from.Estimated
	to.Count, to.Bytes, to.HeldNS = add(to.Count, from.Count), add(to.Bytes, from.Bytes), add(to.HeldNS, from.HeldNS)
	if from.CPUNS != nil {
		to.CPUNS = new(add(profile.Value(to.CPUNS), *from.CPUNS))
	}
	if from.WaitNS != nil {
		to.WaitNS = new(add(profile.Value(to.WaitNS), *from.WaitNS))
	}
	for name, count := range from.Threads {
		to.Threads[name] = add(to.Threads[name], count)
	}
}

// subtractDetail leaves a site with the wakers and the parts of the kernel that came after old.
func subtractDetail(site, old *profile.Site) {
	site.WokenBy = subtractRows(site.WokenBy, old.WokenBy, func(w profile.Waker) [3]string { return [3]string{w.By, w.Thread, framesKey(w.Stack)} },
		func(a, b profile.Waker) (profile.Waker, bool) {
			a.Count, a.WaitNS = less(a.Count, b.Count), less(a.WaitNS, b.WaitNS)
			return a, a.Count > 0
		})
	site.Inside = subtractRows(site.Inside, old.Inside, func(a profile.Area) string { return a.Area },
		func(a, b profile.Area) (profile.Area, bool) {
			return profile.Area{Area: a.Area, NS: a.NS - b.NS}, a.NS > b.NS
		})
	site.KernelStacks = subtractRows(site.KernelStacks, old.KernelStacks, func(k profile.KernelStack) string { return strings.Join(k.Functions, " ") },
		func(a, b profile.KernelStack) (profile.KernelStack, bool) {
			return profile.KernelStack{Functions: a.Functions, NS: a.NS - b.NS}, a.NS > b.NS
		})
	largestFirst(site.WokenBy, func(w profile.Waker) int64 { return w.WaitNS })
	largestFirst(site.Inside, func(a profile.Area) int64 { return a.NS })
	largestFirst(site.KernelStacks, func(k profile.KernelStack) int64 { return k.NS })
}

func largestFirst[T any](rows []T, size func(T) int64) []T {
	slices.SortStableFunc(rows, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return rows
}
