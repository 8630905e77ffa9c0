package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
)

// choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value   *string
	allowed []string
}

// choiceFlag adds such a flag to cmd. The first allowed word is the default.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	*value = allowed[0]
	cmd.Flags().Var(choice{value, allowed}, name, usage)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// formatFlag adds --format, with text as the default, json, and any more that cmd has.
func formatFlag(cmd *cobra.Command, value *string, more ...string) {
	choiceFlag(cmd, value, "format", "how to write the result", append([]string{"text", "json"}, more...)...)
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(word string) error {
	word = strings.ToLower(word)
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = word
	return nil
}

// duration is a flag that takes a positive length of time. A bare number means seconds.
type duration time.Duration

// durationFlag adds such a flag to cmd. What value holds is the default.
func durationFlag(cmd *cobra.Command, value *time.Duration, name, shorthand, usage string) {
	cmd.Flags().VarP((*duration)(value), name, shorthand, usage)
}

func (d *duration) Type() string { return "DUR" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	parsed, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || parsed <= 0 {
		return errors.New("give a time above zero, such as 500ms, 10s or 2m")
	}
	*d = duration(parsed)
	return nil
}

// single is a flag that refuses a second value, which would otherwise replace the first unnoticed.
type single struct {
	pflag.Value
	flag   *pflag.Flag
	wayOut string
}

// refuseRepeats makes such flags of some that cmd has.
func refuseRepeats(cmd *cobra.Command, wayOut string, names ...string) {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		flag.Value = single{flag.Value, flag, wayOut}
	}
}

func (s single) Set(text string) error {
	// Completion parses a command line twice, so the same value may come again.
	before := s.String()
	if err := s.Value.Set(text); err != nil || !s.flag.Changed || s.String() == before {
		return err
	}
	return fmt.Errorf("it was given already; %s", s.wayOut)
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown := (*pflag.NotExistError)(nil); errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
		name := unknown.GetSpecifiedName()
		if slices.Contains(commandNames(cmd), name) {
			return fmt.Errorf("%w; did you mean `%s %s`?", err, cmd.CommandPath(), name)
		}
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		if hint := suggest.Hint("--"+name, known); hint != "" {
			return fmt.Errorf("%w%s", err, hint)
		}
	}
	// pflag's own types pass on strconv's words, which name a Go function.
	if raw := (*strconv.NumError)(nil); errors.As(err, &raw) {
		advice := "give a whole number"
		switch {
		case raw.Func == "ParseBool":
			advice = "give true or false"
		case errors.Is(raw, strconv.ErrRange):
			advice = "it is out of range"
		case raw.Func == "ParseUint":
			advice += ", 0 or more"
		}
		err = errors.New(strings.Replace(err.Error(), raw.Error(), advice, 1))
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// exactArgs is cobra.ExactArgs with a message that shows the usage.
func exactArgs(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
