package advise

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

var (
	openCalls = []string{"open", "openat", "openat2", "creat"}
	statCalls = []string{"stat", "lstat", "stat64", "lstat64", "newfstatat", "fstatat64", "statx", "access", "faccessat",
		"faccessat2", "readlink", "readlinkat"}
)

const (
	minReopens      = 500
	maxOpensPerExec = 4
	// maxCallsPerOpen is how often a call can follow each open and still be part of opening the file.
	maxCallsPerOpen = 8
)

// reopen finds paths that are opened or looked up again and again.
func reopen(a *analysis) {
	// Each new process has to open its own files.
	execs := a.Totals.Syscall("execve").Count
	lookups := a.open.calls(slices.Concat(openCalls, statCalls)...).on(profile.ObjectPath).where(func(s *profile.Site) bool {
		return 2*failures(s) < s.Count && 2*onRecurring(s) >= s.Count && s.Count > maxOpensPerExec*execs
	})
	// One line that reads several files each time has one cause, and so have several lines that read one.
	oneCause := lookups.byObject()
	if byLine := lookups.byLine(); len(byLine) < len(oneCause) {
		oneCause = byLine
	}
	for _, calls := range oneCause {
		n, opens := calls.sum(onRecurring), calls.calls(openCalls...)
		saving := a.costOfSome(calls, n) + a.costOfEach(opens.sum(onRecurring), "close")
		companions := companionsOf(a, opens)
		verb := "lookup"
		if len(opens) > 0 {
			verb, n, calls, companions = "open", opens.sum(onRecurring), opens, append(companions, calls...)
			saving += a.cost(companions.where(func(s *profile.Site) bool { return kindOf(s) != profile.ObjectPath }))
		}
		if n < minReopens || !a.worth(saving) {
			continue
		}
		r := report{
			topic: reopenTopic(calls, len(opens) > 0), savingNS: a.withLayers(saving, calls), blamed: calls, also: companions,
			summary: fmt.Sprintf("%s of %s", a.amount(n, verb, calls), a.target(calls)),
		}
		a.report(r)
	}
}

// companionsOf returns the few calls that follow each open and go away with it. Writes remain.
func companionsOf(a *analysis, opens sites) sites {
	opened := map[string]bool{}
	for _, o := range opens.objects() {
		// A path may be relative or a link, while a descriptor has its file's full name.
		opened[path.Base(o.Name)] = o.Count >= minPerObject
	}
	names := slices.Concat(readCalls, []string{"fstat", "fstat64", "newfstatat", "statx", "lseek", "fcntl", "ioctl"})
	limit := int64(maxCallsPerOpen * opens.count())
	return a.open.calls(names...).where(func(s *profile.Site) bool {
		return len(s.Objects) > 0 && kindOf(s) != profile.ObjectPath && opened[path.Base(s.Objects[0].Name)] && s.Count <= limit
	})
}

func reopenTopic(calls sites, opens bool) string {
	switch name := calls.objects()[0].Name; {
	case !opens:
		return "reopen/lookup"
	case strings.HasPrefix(name, "/dev/") || len(calls.mostly(profile.TraitWritable)) > 0:
		return "reopen/keep-open"
	case isKernelFile(name):
		return "reopen/kernel"
	}
	return "reopen"
}
