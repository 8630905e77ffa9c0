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
	minReopens = 500
	// maxCallsPerOpen is how often a call can follow each open and still be part of opening the file.
	maxCallsPerOpen = 8
)

// reopen finds paths that are opened or looked up again and again.
func reopen(a *analysis) {
	// Each new process has to open its own files.
	execs := a.Totals.Syscall("execve").Count
	lookups := a.open.calls(slices.Concat(openCalls, statCalls)...).on(profile.ObjectPath).where(func(s *profile.Site) bool {
		return 2*failures(s) < s.Count && 2*onRecurring(s) >= s.Count && s.Count > 4*execs
	})
	for _, calls := range lookups.byObject() {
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
			rule: "reopen", savingNS: saving, blamed: calls, also: companions,
			summary: fmt.Sprintf("%s of %s", a.amount(n, verb, calls), calls.target()),
		}
		r.fix, r.catch = reopenFix(calls, len(opens) > 0)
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

func reopenFix(calls sites, opens bool) (f fix, catch string) {
	switch name := calls.target(); {
	case !opens:
		return fix{general: "Look once and keep the answer. To follow changes, look again on a timer or use inotify."},
			"A kept answer is stale until you look again."
	case strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/sys/"):
		return fix{general: "Read it less often, or keep it open and pread from offset 0 for a fresh value."},
			"The kernel still builds the text for each read, so keeping it open saves only part of this."
	case strings.HasPrefix(name, "/dev/") || len(calls.mostly(profile.TraitWritable)) > 0:
		return fix{general: "Open it once and keep it open."},
			"An open descriptor stays with the old file after a rename: reopen it when a log is rotated."
	}
	return fix{
		general: "Read and parse it once and keep the result. If it is large, keep it open or map it.",
		golang: "Read and parse it once (sync.OnceValues) and keep the result. If it is large, keep it open, or map it with " +
			"mapped.Open (github.com/ringtoll/ringtoll/mapped).",
		rust: "Read and parse it once (std::sync::OnceLock) and keep the result. If it is large, keep it open or map it.",
	}, "You no longer see edits, or replacement by rename, until you reload; a plain mapping raises SIGBUS when the file shrinks."
}
