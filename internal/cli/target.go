package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const backendAuto = "auto"

// targetUsage ends the Use line of a command that takes a target.
const targetUsage = "(-- CMD [ARGS...] | -p PID | --cgroup PATH | --unit NAME)"

// targetFlags are the flags of every command that observes a target.
type targetFlags struct {
	process, cgroup, unit string

	host bool
	// duration is 0 when the time is not bounded.
	duration time.Duration
	// deadline is when that time is up. It is set once the target is being observed.
	deadline time.Time
	// backend is backendAuto, profile.BackendEBPF or profile.BackendPtrace.
	backend string
	options observe.Options
}

func (f *targetFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	// What follows the command's name is the command's, with or without --.
	flags.SetInterspersed(false)
	cmd.DisableFlagsInUseLine = true
	flags.StringVarP(&f.process, "pid", "p", "", "observe a running process and its descendants, by `PID` or name")
	flags.StringVar(&f.cgroup, "cgroup", "", "observe everything in the cgroup (v2) at `PATH`")
	flags.StringVar(&f.unit, "unit", "", "observe everything in the systemd unit `NAME`")
	refuseRepeats(cmd, "give one target, such as a common parent or cgroup", "pid", "cgroup", "unit")
	durationFlag(cmd, &f.duration, "duration", "d", "stop observing after this long")
	choiceFlag(cmd, &f.backend, "backend", "how to observe", backendAuto, profile.BackendEBPF, profile.BackendPtrace)
	ownFlag(cmd, &f.options.Own)
	flags.StringArrayVar(&f.options.DebugDirs, "debug-dir", nil, "look for separate debug files in `DIR` too (repeatable)")
}

// addHost is for the commands that can observe a whole host.
func (f *targetFlags) addHost(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.host, "host", false, "observe every process that ringtoll's PID namespace can see")
	cmd.Use = strings.TrimSuffix(cmd.Use, ")") + " | --host)"
}

// resolve returns the one target that the flags and the arguments name.
func (f *targetFlags) resolve(cmd *cobra.Command, args []string) (target.Target, error) {
	for _, dir := range f.options.DebugDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return target.Target{}, fmt.Errorf("--debug-dir %s is not a directory", dir)
		}
	}
	var given []string
	var find func() (target.Target, error)
	offer := func(present bool, name string, resolve func() (target.Target, error)) {
		if present {
			given, find = append(given, name), resolve
		}
	}
	changed := cmd.Flags().Changed
	offer(changed("pid"), "-p", func() (target.Target, error) { return target.Process(f.process) })
	offer(changed("cgroup"), "--cgroup", func() (target.Target, error) { return target.Cgroup(f.cgroup) })
	offer(changed("unit"), "--unit", func() (target.Target, error) { return target.Unit(f.unit) })
	offer(f.host, "--host", func() (target.Target, error) {
		if f.backend == profile.BackendPtrace {
			return target.Target{}, errors.New("--host needs eBPF: run as root, without --backend ptrace")
		}
		f.backend = profile.BackendEBPF
		return target.Target{Host: true, Name: "the host"}, target.CheckProc()
	})
	if len(args) > 0 {
		offer(true, fmt.Sprintf("the command %q", args[0]), func() (target.Target, error) { return target.Command(args) })
	}
	switch len(given) {
	case 0:
		return target.Target{}, errors.New("name a target: -- CMD ARGS..., -p PID, --cgroup PATH or --unit NAME")
	case 1:
		return find()
	}
	return target.Target{}, fmt.Errorf("give one target, not %s", strings.Join(given, " and "))
}
