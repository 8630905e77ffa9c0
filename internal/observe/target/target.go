// Package target finds or starts what ringtoll is asked to observe.
package target

import (
	"errors"
	"path/filepath"
)

// A Target is a command to launch, a running process, a cgroup or a host. Exactly one of Command,
// PID, Cgroup and Host is set.
type Target struct {
	Command []string
	// PID is a process, never one of its other threads, as ringtoll's PID namespace numbers it.
	PID int
	// OtherPIDs are further processes beside PID.
	OtherPIDs []int
	// Cgroup is an absolute directory of the cgroup v2 file system.
	Cgroup string
	// Host is every process that ringtoll's PID namespace can see.
	Host bool
	// Name is for people, and holds no arguments. It is untrusted text.
	Name string
}

// Command returns the target that launches command. It fails as Launch would when the program
// is missing or cannot be run, so that nothing is set up in vain.
func Command(command []string) (Target, error) {
	if len(command) == 0 {
		return Target{}, errors.New("no command follows --")
	}
	if _, err := LookPath(command[0]); err != nil {
		return Target{}, err
	}
	return Target{Command: command, Name: filepath.Base(command[0])}, nil
}

// Launched reports whether ringtoll starts the target itself.
func (t Target) Launched() bool { return len(t.Command) > 0 }

// PIDs returns PID and OtherPIDs.
func (t Target) PIDs() []int { return append([]int{t.PID}, t.OtherPIDs...) }
