package why

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// lockFamilies are the C library's functions that share an internal lock, by that lock.
var lockFamilies = map[string][]string{
	"malloc's lock": {
		"malloc", "calloc", "realloc", "free", "cfree", "memalign", "posix_memalign", "aligned_alloc", "mid_memalign",
		"malloc_trim", "malloc_stats", "malloc_info", "mallinfo", "mallinfo2", "int_malloc", "int_free", "int_realloc", "fork",
	},
	"the time zone lock": {"localtime", "localtime_r", "gmtime", "gmtime_r", "ctime", "ctime_r", "mktime", "tzset", "tz_convert"},
	"syslog's lock":      {"syslog", "vsyslog", "syslog_chk", "vsyslog_chk", "vsyslog_internal"},
	"random's lock":      {"rand", "random", "srand", "srandom"},
}

// onOwnerlessLock describes a wait for a lock that does not record who holds it. In one case the
// stack does: a signal handler has called into the same code that it interrupted.
func onOwnerlessLock(t *Thread, wait Wait) Wait {
	wait.Kind, wait.state, wait.urgency = kindLock, Blocked, pressing
	wait.Text = "waits for the lock at " + wait.Object + ", whose owner is not recorded"
	for lock, family := range lockFamilies {
		wanted := firstOf(t.innermost(), family)
		if wanted == "" {
			continue
		}
		wait.Text = "waits in " + wanted + " for " + lock
		if t.interrupted == 0 {
			return wait
		}
		// Code that was itself still waiting for the lock does not hold it.
		beneath := t.Stack[t.interrupted:]
		if holder := firstOf(beneath, family); holder != "" && !strings.Contains(beneath[0].Function, "lll_lock_wait") {
			wait.Text += " inside a signal handler"
			wait.Holders, wait.enders, wait.link = t.asHolder(), onlyHolders, " that interrupted its holder, "+holder+" in"
			return wait
		}
	}
	if t.interrupted > 0 {
		wait.Text += ", inside a signal handler that interrupted " + t.Stack[t.interrupted].Function + ", which may hold it"
	}
	return wait
}

// firstOf returns the public name of the first function on the stack that is in family.
func firstOf(frames []profile.Frame, family []string) string {
	for _, frame := range frames {
		name := frame.Function
		for _, prefix := range []string{"GI_", "libc_", ""} {
			name = strings.TrimPrefix(strings.TrimLeft(name, "_"), prefix)
		}
		if slices.Contains(family, name) {
			return strings.TrimPrefix(strings.Replace(name, "cfree", "free", 1), "int_")
		}
	}
	return ""
}
