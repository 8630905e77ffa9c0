package cli

import (
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/diff"
	"github.com/ringtoll/ringtoll/internal/report/render"
)

type diffFlags struct {
	format, basis, thread string
	top, per, perAfter    positive
}

func newDiff() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [flags] BEFORE AFTER",
		Short: "Compare two saved profiles, or two price lists",
		Long: "Show what changed by kind, call and function, and which findings went or came. A server is\n" +
			"compared for each reply, and a client for each exchange. Otherwise, commands that ran to their\n" +
			"end are compared whole, and other recordings by the second.",
		Example: "  ringtoll diff before.profile after.profile\n" +
			"  ringtoll diff --per 100000 before.profile after.profile\n" +
			"  ringtoll diff old-kernel.json new-kernel.json",
		Args: exactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			before, pricesBefore, err := loadSaved(args[0])
			if err != nil {
				return err
			}
			after, pricesAfter, err := loadSaved(args[1])
			switch {
			case err != nil:
				return err
			case before != nil && after != nil:
				return f.profiles(cmd.OutOrStdout(), before, after)
			case before != nil || after != nil:
				return errors.New("one file is a profile and the other a price list: give two of a kind")
			}
			if err := refuseFlags(cmd, notForPrices, "basis", "thread", "top", "per", "per-after"); err != nil {
				return err
			}
			if f.format == "json" {
				return pricelist.Compare(pricesBefore, pricesAfter).WriteJSON(cmd.OutOrStdout())
			}
			return pricelist.Compare(pricesBefore, pricesAfter).WriteText(cmd.OutOrStdout())
		},
	}
	formatFlag(cmd, &f.format)
	choiceFlag(cmd, &f.basis, "basis", "what figures are given for", string(diff.Auto), string(diff.Run), string(diff.Second),
		string(diff.Reply), string(diff.Exchange))
	cmd.Flags().Var(&f.per, "per", "give figures per request, for runs that served N each")
	cmd.Flags().Var(&f.perAfter, "per-after", "how many requests AFTER served, if not as many as --per")
	cmd.Flags().Var(&f.top, "top", "show up to N rows in each list (default: what fits one screen)")
	cmd.Flags().StringVar(&f.thread, "thread", "", "compare only the threads whose name matches `GLOB`")
	return cmd
}

func (f *diffFlags) profiles(w io.Writer, before, after *profile.Profile) (err error) {
	switch {
	case f.perAfter > 0 && f.per == 0:
		return errors.New("--per-after needs --per, for the requests that BEFORE served")
	case f.per > 0 && diff.Basis(f.basis) != diff.Auto:
		return errors.New("give --per or --basis, not both")
	}
	if before, err = render.OnlyThreads(before, f.thread); err != nil {
		return err
	}
	if after, err = render.OnlyThreads(after, f.thread); err != nil {
		return err
	}
	d, err := diff.Compare(before, after, diff.Options{
		Basis: diff.Basis(f.basis), RequestsBefore: int64(f.per), RequestsAfter: int64(cmp.Or(f.perAfter, f.per)),
	})
	if err != nil {
		return err
	}
	if f.format == "json" {
		return termtext.WriteJSON(w, d)
	}
	return render.Diff(w, d, render.Options{Top: int(f.top), Colour: useColour(w)})
}
