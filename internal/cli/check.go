package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/outfile"
	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/record/watch"
	"github.com/ringtoll/ringtoll/internal/report/budget"
)

type checkFlags struct {
	rule           budget.Rule
	limits, except []string
	file, per      string

	format, output, junit, draft string
	headroom                     uint
	top                          uint
}

func newCheck() *cobra.Command {
	var targets targetFlags
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [flags] (--max KEY=N... | --budget FILE) " + targetUsage,
		Short: "Fail when a thread or a function enters the kernel more than its budget allows",
		Long: "Count crossings exactly and hold them against limits. The status is 0 if they held, 1 if one\n" +
			"broke, and 125 if ringtoll cannot tell.\n\n" +
			"Keys: syscalls, syscalls.NAME, faults, faults.minor, faults.major, switches, switches.voluntary,\n" +
			"switches.involuntary, interrupts, interrupts.NAME, signals, signals.NAME, migrations.\n" +
			"A limit is a count, or a rate such as 100/s. Syscalls, signals and faults need no root.",
		Example: "  ringtoll check --in poll_loop --max syscalls=0 -- ./feed\n" +
			"  sudo ringtoll check --thread 'rx-*' --after 2s --max faults=0 --max interrupts=10/s -d 30s -p feed\n" +
			"  ringtoll check --per 1000 --write-budget budget.yaml -- ./load-test\n" +
			"  ringtoll check --budget budget.yaml --junit check.xml -- ./load-test",
		RunE: func(cmd *cobra.Command, args []string) error {
			rules, err := f.rules(cmd)
			if err != nil {
				return err
			}
			t, err := targets.resolve(cmd, args)
			if err != nil {
				return err
			}
			// --write-budget may replace the budget, to tighten it.
			if sameFile(f.file, f.output) || sameFile(f.file, f.junit) {
				return fmt.Errorf("the result would replace the budget %s itself: choose another path", f.file)
			}
			if err := checkOutputs(cmd, inputsOf(t)...); err != nil {
				return err
			}
			ctx, release := interruptible(cmd)
			defer release()
			session, err := onBackend(cmd, &targets, t,
				func() (watch.Session, error) { return watch.EBPF(t, targets.options, budget.Scopes(rules)) },
				func() (watch.Session, error) { return watch.Ptrace(t, targets.options, budget.Scopes(rules)) })
			if err != nil {
				return err
			}
			targets.await(ctx, t, session.Done())
			unfinished := targets.awaitDescendants(ctx, cmd, t, session)
			run, err := session.Stop(budget.Explained(rules))
			if err != nil {
				return err
			}
			if unfinished != "" {
				run.Losses = append(run.Losses, unfinished)
			}
			if t.Launched() && run.ExitStatus == nil {
				command := endCommand(ctx, profile.Target{Launched: true, PID: run.PID})
				defer command.linger()
				run.Warnings = append(run.Warnings, command.notes...)
			}
			return f.conclude(ctx, cmd, reportStream(cmd, t), rules, run)
		},
	}
	targets.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.limits, "max", nil, "allow at most so many crossings: `KEY=N`, or KEY=N/s (repeatable)")
	flags.StringVar(&f.rule.Thread, "thread", "", "count only threads whose name matches `GLOB`")
	flags.StringVar(&f.rule.In, "in", "", "count only beneath the function `FUNC`, inlined or not")
	durationFlag(cmd, &f.rule.After, "after", "", "count only after a warm-up this long")
	flags.StringArrayVar(&f.except, "except", nil, "leave `CALLS` out of the key syscalls (repeatable, or with commas)")
	flags.StringVar(&f.per, "per", "", "the run does `N` units of work, and each count is allowed for one")
	flags.StringVar(&f.file, "budget", "", "take the rules from the YAML file `FILE`")
	flags.StringVar(&f.draft, "write-budget", "", "write the budget that this run keeps to `FILE`")
	flags.UintVar(&f.headroom, "headroom", 20, "the `PERCENT` that --write-budget adds to each count")
	flags.StringVar(&f.junit, "junit", "", "also write the result to `FILE` as JUnit XML")
	flags.StringVarP(&f.output, "output", "o", "", "also write the result to `FILE` as JSON")
	flags.UintVar(&f.top, "top", 10, "show up to `N` stacks for each broken limit")
	formatFlag(cmd, &f.format)
	refuseRepeats(cmd, "several rules go in one --budget file", "thread", "in", "after", "per", "budget")
	return cmd
}

// awaitDescendants follows what a launched command has left running. It says why the run fell
// short of what was asked for, or returns "".
func (f *targetFlags) awaitDescendants(ctx context.Context, cmd *cobra.Command, t target.Target, session watch.Session) string {
	const poll, notice, longest = 2 * time.Millisecond, time.Second, 30 * time.Second
	ended, noticed := isClosed(session.Done()), false
	for began := time.Now(); t.Launched() && ended && session.Outlived() && ctx.Err() == nil; time.Sleep(poll) {
		switch waited := time.Since(began); {
		case f.duration > 0 && time.Now().After(f.deadline):
			return ""
		case f.duration == 0 && waited > longest:
			return fmt.Sprintf("processes that the command started were still running %s after it; end them with it, or bound the run with -d", longest)
		case waited > notice && !noticed:
			noticed = true
			warn(cmd, []string{"the command has ended; waiting for the processes that it started"})
		}
	}
	switch {
	case ctx.Err() == nil, ended && (!t.Launched() || !session.Outlived()), f.duration > 0 && time.Now().After(f.deadline):
		return ""
	case t.Launched():
		return "ringtoll was interrupted before the command ended"
	case f.duration > 0:
		return fmt.Sprintf("ringtoll was interrupted before the %s of -d had passed", f.duration)
	}
	return ""
}

// rules finds every fault of the flags and the budget before the run.
func (f *checkFlags) rules(cmd *cobra.Command) (rules []budget.Rule, err error) {
	flags := cmd.Flags()
	for _, name := range []string{"thread", "in", "per", "budget", "write-budget", "junit", "output"} {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return nil, fmt.Errorf("--%s is empty", name)
		}
	}
	if f.per != "" {
		if f.rule.Per, err = budget.ParsePer(f.per); err != nil {
			return nil, fmt.Errorf("--per: %w", err)
		}
	}
	if f.file == "" {
		err = f.completeRule()
		return []budget.Rule{f.rule}, err
	}
	own := []string{"max", "thread", "in", "after", "except"}
	if at := slices.IndexFunc(own, flags.Changed); at >= 0 {
		return nil, fmt.Errorf("--%s does not go with --budget; put it in a rule of the file", own[at])
	}
	if rules, err = budget.Load(f.file); err != nil || f.per == "" {
		return rules, err
	}
	return rules, budget.SetPer(rules, f.rule.Per)
}

func (f *checkFlags) completeRule() error {
	if len(f.limits) == 0 && f.draft == "" {
		return errors.New("give a limit, such as --max syscalls=0, or --budget FILE; --write-budget FILE starts one")
	}
	for _, calls := range f.except {
		if err := f.rule.AddExceptions(calls); err != nil {
			return fmt.Errorf("--except: %w", err)
		}
	}
	for _, limit := range f.limits {
		if err := f.rule.AddLimits(limit); err != nil {
			return fmt.Errorf("--max: %w", err)
		}
	}
	f.rule.Name, f.rule.Survey = f.rule.Describe(), len(f.limits) == 0
	return nil
}

func (f *checkFlags) conclude(ctx context.Context, cmd *cobra.Command, w io.Writer, rules []budget.Rule, run *scope.Run) error {
	budget.CompleteSurveys(rules, run, float64(f.headroom)/100)
	verdict := budget.Judge(rules, run)
	dir, _ := os.Getwd() // without it, paths are shown in full
	options := budget.TextOptions{Top: int(min(f.top, 1<<20)), Dir: dir}
	save := func(path string, fill func(io.Writer) error) error {
		if path == "" {
			return nil
		}
		return outfile.Save(ctx, path, fill)
	}
	err := errors.Join(
		save(f.junit, func(w io.Writer) error { return verdict.WriteJUnit(w, options) }),
		save(f.output, func(w io.Writer) error { return termtext.WriteJSON(w, verdict) }))
	if f.format == "json" {
		err = errors.Join(err, termtext.WriteJSON(w, verdict))
	} else {
		options.Colour = useColour(w)
		err = errors.Join(err, verdict.WriteText(w, options))
	}
	if f.draft != "" && err == nil {
		note := fmt.Sprintf("wrote %s, with %d%% headroom", f.draft, f.headroom)
		if verdict.Outcome != budget.Held {
			note = f.draft + " is not written, because this was not a good run"
		} else {
			err = save(f.draft, func(w io.Writer) error { return budget.Draft(w, rules, run, float64(f.headroom)/100) })
		}
		if err == nil && f.format != "json" {
			fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll:", termtext.Text(note))
		}
	}
	if err != nil || verdict.Outcome == budget.Held {
		return err
	}
	return map[budget.Outcome]exitStatus{budget.Broke: statusNo, budget.CannotTell: statusFailed}[verdict.Outcome]
}
