package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/report/trace"
	"github.com/spf13/pflag"
)

// straceFlags are those that trace has for the sake of strace's users.
type straceFlags struct {
	calls, signals, reads, writes, statuses []string
	count, countToo, relative               bool
	timestamps, quiet                       int
}

// absentStraceFlags has the letter and the way out for each flag that trace will not have.
var absentStraceFlags = map[string][2]string{
	"inject":              {"", "ringtoll never changes what a program does; `seccomp exec` can make a call fail"},
	"fault":               {"", "ringtoll never changes what a program does; `seccomp exec` can make a call fail"},
	"instruction-pointer": {"i", "--stacks names the line that made each call"},
	"user":                {"u", "launch the command through setpriv or sudo -u"},
	"env":                 {"E", "launch the command through env"},
	"daemonize":           {"D", "start the command yourself, and attach with -p"},
	"detach-on":           {"b", "it follows every exec; end the trace with -d or Ctrl-C"},
	"interruptible":       {"I", "Ctrl-C always ends the trace"},
	"columns":             {"a", "it does not align results"},
	"output-append-mode":  {"A", "use -o - and the shell's >>"},
	"const-print-style":   {"X", "constants always have their names"},
	"syscall-number":      {"n", "calls always have their names, and -e takes numbers too"},
	"summary-columns":     {"U", "use -c --format json"},

	"summary-syscall-overhead": {"O", "`ringtoll profile` takes its own cost off each call"},
}

// bareStraceFlags are the letters among those that take no value.
const bareStraceFlags = "inAD"

func refuseAbsentFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if absent, ok := absentStraceFlags[flag.Name]; ok && absent[0] != "" {
			err = fmt.Errorf("ringtoll does not have strace's -%s: %s", absent[0], absent[1])
		} else if ok {
			err = fmt.Errorf("ringtoll does not have strace's --%s: %s", flag.Name, absent[1])
		}
	})
	return err
}

func (f *straceFlags) add(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.count, "summary-only", "c", false, "print only a table of the calls, their errors and their time")
	flags.BoolVarP(&f.countToo, "summary", "C", false, "print that table after the calls")
	flags.BoolVarP(&f.relative, "relative-timestamps", "r", false, "start each line with the time since its thread's last one")
	flags.CountVarP(&f.timestamps, "absolute-timestamps", "t", "as -ttt, start each line with the seconds since 1970")
	flags.CountVarP(&f.quiet, "quiet", "q", "as -qq, leave out the processes that end by themselves")
	for name, list := range f.expressionFlags() {
		flags.StringArrayVar(list, name, nil, "")
		flags.Lookup(name).Hidden = true
	}
	// What these ask for is always so.
	for name, letter := range map[string]string{
		"follow-forks": "f", "syscall-times": "T", "decode-fds": "y", "no-abbrev": "v", "summary-wall-clock": "w", "decode-pids": "Y", "seccomp-bpf": "",
	} {
		flags.CountP(name, letter, "")
		flags.Lookup(name).Hidden = true
	}
	for name, absent := range absentStraceFlags {
		flags.StringP(name, absent[0], "", "")
		flag := flags.Lookup(name)
		if flag.Hidden = true; absent[0] != "" && strings.Contains(bareStraceFlags, absent[0]) {
			flag.NoOptDefVal = "true"
		}
	}
}

// expressionFlags are other spellings of -e NAME=.
func (f *straceFlags) expressionFlags() map[string]*[]string {
	return map[string]*[]string{"trace": &f.calls, "signal": &f.signals, "read": &f.reads, "write": &f.writes, "status": &f.statuses}
}

func (f *straceFlags) expressions() (all []string) {
	for name, lists := range f.expressionFlags() {
		for _, list := range *lists {
			all = append(all, name+"="+list)
		}
	}
	return all
}

// apply says in the filter and the output what the flags ask for.
func (f *straceFlags) apply(filter *trace.Filter, output *trace.Output) error {
	const epochTimestamps, noExits = 3, 2 // -ttt and -qq
	filter.CountOnly, output.Summary, output.OnlyDeaths = f.count && !f.countToo, f.count || f.countToo, f.quiet >= noExits
	if f.relative {
		output.Times = trace.SincePrevious
	} else if f.timestamps >= epochTimestamps {
		output.Times = trace.SinceEpoch
	}
	if output.Summary && output.Format == "perfetto" {
		return errors.New("a timeline has no place for -c's table; leave out one of them")
	}
	return nil
}

// A processList is a -p that may be repeated, or hold several pids as pidof prints them. The
// first goes to the flag that every command has.
type processList struct {
	pflag.Value
	words []string
}

func (l *processList) Set(text string) error {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(words) == 0 || strings.Trim(strings.Join(words, ""), "0123456789") != "" {
		words = []string{text} // a name
	}
	l.words = append(l.words, words...)
	return l.Value.Set(l.words[0])
}

// addOthers adds the processes after the first to its target.
func (l *processList) addOthers(t *target.Target) error {
	for _, word := range l.words[min(1, len(l.words)):] {
		other, err := target.Process(word)
		if err != nil {
			return err
		}
		if !slices.Contains(t.PIDs(), other.PID) {
			t.OtherPIDs, t.Name = append(t.OtherPIDs, other.PID), t.Name+", "+other.Name
		}
	}
	return nil
}
