package advise

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// journalName matches the files in which databases note each change before they acknowledge it.
var journalName = regexp.MustCompile(`\.aof$|[-./_]wal(/|$)|-journal$|binlog|ib_logfile`)

// smallWrites finds tiny writes that a buffer could join.
func smallWrites(a *analysis) {
	syncs, synced := a.all.calls(syncCalls...), map[string]int64{}
	for _, o := range syncs.objects() {
		synced[o.Name] = o.Count
	}
	reads := a.all.calls(readCalls...)
	pipeReads, socketReads := reads.on(descriptor.Pipe), reads.on(descriptor.TCP, descriptor.Unix)
	joinable := func(s *profile.Site) int64 {
		// A write that answers a request, or wakes a reader, cannot wait for the next one.
		var answered sites
		switch kindOf(s) {
		case descriptor.File:
			file := soleObject(s)
			isJournal := a.serves() && (synced[file] > 0 || journalName.MatchString(file))
			// With many files, which of them are synced is not known.
			if isJournal || manyOf(s, synced[file]) || file == "" && manyOf(s, int64(syncs.count())) {
				return 0
			}
			return a.onBusyFiles(s)
		case descriptor.Pipe:
			answered = pipeReads
		case descriptor.TCP, descriptor.Unix:
			if a.keepsBounds(s) {
				return 0
			}
			answered = socketReads
		case descriptor.UDP, descriptor.Socket, descriptor.Other:
			return 0 // Datagrams and events keep their bounds.
		}
		if s.Count >= minPerObject && soleObject(s) != "" && !manyOf(s, int64(answered.onThreadsOf(sites{s}))) {
			return s.Traits[profile.TraitSmall]
		}
		return min(s.Traits[profile.TraitSmall], s.Traits[profile.TraitRepeated])
	}

	candidates := a.open.calls(writeCalls...).foreground().where(func(s *profile.Site) bool { return manyOf(s, joinable(s)) })
	for _, writes := range candidates.byObject() {
		n := writes.sum(joinable)
		saving, topic := a.savedByBuffer(writes, n), "small-writes"
		if n < minEvents || !a.worth(saving) {
			continue
		}
		if kindOf(writes[0]) == descriptor.TCP {
			saving += a.networkSoftIRQs() * n / max(a.all.calls(writeCalls...).on(descriptor.TCP).count(), n)
		}
		if a.serves() && len(a.withClients(writes)) > 0 {
			topic = "small-writes/replies"
		}
		a.report(report{
			topic: topic, savingNS: a.withLayers(saving, writes), blamed: writes,
			summary: fmt.Sprintf("%s of %s on average to %s", a.amount(writes.count(), "write", writes), writes.meanSize(), a.target(writes)),
		})
	}
}

// keepsBounds reports whether a site's unix socket carries messages. The kernel's own functions
// tell, or failing samples of those, the kind of the sockets that the target was seen to make.
func (a *analysis) keepsBounds(s *profile.Site) bool {
	if kindOf(s) != descriptor.Unix {
		return false
	}
	for _, stack := range s.KernelStacks {
		if at := slices.IndexFunc(stack.Functions, func(f string) bool { return strings.HasPrefix(f, "unix_") && strings.HasSuffix(f, "msg") }); at >= 0 {
			return !strings.HasPrefix(stack.Functions[at], "unix_stream")
		}
	}
	const afUnix, sockStream, typeMask = 1, 1, 0xf
	for _, made := range a.all.calls("socket", "socketpair") {
		if slices.ContainsFunc(made.Args, func(args profile.Args) bool { return args.Values[0] == afUnix && args.Values[1]&typeMask != sockStream }) {
			return true
		}
	}
	return false
}
