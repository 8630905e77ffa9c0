// Package scope is the plain data of exact counting: the scopes that a recorder is asked to watch,
// and what it observed in each.
package scope

import (
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/glob"
)

// Max is the most scopes in one run. Recorders keep a set of them in 32 bits.
const Max = 32

// A Scope is a part of a target's life, and the crossings to count in it.
type Scope struct {
	// Thread is a glob for thread names, In names a function, and After is a warm-up. Each narrows
	// the scope unless it is zero.
	Thread, In string
	After      time.Duration
	Keys       []Key
	// Except lists the calls that the key "syscalls" leaves out.
	Except []string
}

// Covers reports whether a crossing counts toward the key. The key "syscalls" leaves out the calls in except.
func (k Key) Covers(crossing Key, except []string) bool {
	if k == (Key{Kind: Syscalls}) && slices.Contains(except, crossing.Name) {
		return false
	}
	return k.Kind == crossing.Kind && (k.Name == "" || glob.Match(strings.ToLower(k.Name), strings.ToLower(crossing.Name)))
}

// Watches reports whether a crossing counts toward any of Keys. One without a name stands for
// its whole kind.
func (s *Scope) Watches(crossing Key) bool {
	return slices.ContainsFunc(s.Keys, func(key Key) bool {
		return key.Covers(crossing, s.Except) || crossing == Key{Kind: key.Kind}
	})
}

// ThreadPattern returns Thread as it applies to the names that the kernel keeps, which it cuts
// to 15 bytes.
func (s *Scope) ThreadPattern() string {
	const kept = 15
	switch {
	case s.Thread == "":
		return "*"
	case len(s.Thread) > kept && !strings.Contains(s.Thread[:kept], "*"):
		return s.Thread[:kept]
	}
	return s.Thread
}
