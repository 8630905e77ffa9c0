package policy

import (
	"encoding/json"
	"slices"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// The shapes of an OCI profile. Docker's "comment" is the one addition, and the runtimes ignore it.
type (
	ociProfile struct {
		DefaultAction    string     `json:"defaultAction"`
		DefaultErrnoRet  *int       `json:"defaultErrnoRet,omitempty"`
		Architectures    []string   `json:"architectures,omitempty"`
		Flags            []string   `json:"flags,omitempty"`
		ListenerPath     string     `json:"listenerPath,omitempty"`
		ListenerMetadata string     `json:"listenerMetadata,omitempty"`
		Syscalls         []ociEntry `json:"syscalls"`
	}
	ociEntry struct {
		Comment  string         `json:"comment,omitempty" yaml:"-"`
		Names    []string       `json:"names"`
		Action   string         `json:"action"`
		ErrnoRet *int           `json:"errnoRet,omitempty" yaml:"errnoRet,omitempty"`
		Args     []ociCondition `json:"args,omitempty" yaml:"args,omitempty"`
	}
	ociCondition struct {
		Index    int    `json:"index"`
		Value    uint64 `json:"value"`
		ValueTwo uint64 `json:"valueTwo,omitempty" yaml:"valueTwo,omitempty"`
		Op       string `json:"op"`
	}
)

// Encode writes f as an OCI profile, which has no place for ArchMap or for selectors.
func (f *File) Encode() []byte {
	out := ociProfile{
		Architectures: f.Architectures, Flags: f.Flags,
		ListenerPath: f.ListenerPath, ListenerMetadata: f.ListenerMetadata, Syscalls: []ociEntry{},
	}
	out.DefaultAction, out.DefaultErrnoRet = spellAction(f.Default)
	for _, entry := range f.Entries {
		out.Syscalls = append(out.Syscalls, ociEntryOf(entry))
	}
	data, _ := json.MarshalIndent(out, "", "  ") // strings and numbers cannot fail
	return append(data, '\n')
}

func ociEntryOf(entry Entry) ociEntry {
	item := ociEntry{Comment: entry.Comment, Names: []string{}}
	item.Action, item.ErrnoRet = spellAction(entry.Action)
	for _, name := range entry.Names {
		item.Names = append(item.Names, name.Text)
	}
	for _, c := range entry.Conditions {
		item.Args = append(item.Args, ociCondition{c.Index, c.Value, c.ValueTwo, opNames[c.Op]})
	}
	return item
}

func spellAction(action filter.Action) (name string, errno *int) {
	if action.Kind() == filter.Errno || action.Kind() == filter.Trace {
		errno = new(action.Data())
	}
	return actionNames[slices.Index(actionKinds, action.Kind())], errno
}
