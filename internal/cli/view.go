package cli

import (
	"errors"
	"io"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/render"
)

// viewFlags say how a profile is shown, by `report` and by `profile`.
type viewFlags struct {
	format, thread, kind string
	top, per             positive
	all, stacks          bool
}

func (v *viewFlags) add(cmd *cobra.Command) {
	formatFlag(cmd, &v.format, "html", "pprof", "folded", "perfetto")
	flags := cmd.Flags()
	flags.BoolVar(&v.all, "all", false, "show every section of the text report (default: those that hold much of the time)")
	flags.Var(&v.top, "top", "show up to N rows in each list (default: what fits one screen)")
	flags.StringVar(&v.thread, "thread", "", "show only the threads whose name matches `GLOB`")
	flags.BoolVar(&v.stacks, "stacks", false, "show the commonest stack beneath each line")
	flags.Var(&v.per, "per", "give figures per request, for a run that served N")
	var kinds []string
	for _, kind := range profile.Kinds {
		kinds = append(kinds, string(kind))
	}
	choiceFlag(cmd, &v.kind, "kind", "what --format folded counts", kinds...)
}

// check finds out before a run that its report could not be written to w.
func (v *viewFlags) check(w io.Writer) error {
	if (v.format == "pprof" || v.format == "html" || v.format == "perfetto") && isTerminal(w) {
		return errors.New("--format " + v.format + " is not for a terminal: use `ringtoll report --format " + v.format + " -o OUT FILE`")
	}
	return nil
}

func (v *viewFlags) write(w io.Writer, p *profile.Profile) error {
	if err := v.check(w); err != nil {
		return err
	}
	p, err := render.OnlyThreads(p, v.thread)
	if err != nil {
		return err
	}
	options := render.Options{Top: int(v.top), All: v.all, Stacks: v.stacks, Per: int64(v.per), Colour: useColour(w)}
	switch v.format {
	case "json":
		return render.JSON(w, p, options)
	case "html":
		return render.HTML(w, p, options)
	case "pprof":
		return render.Pprof(w, p)
	case "perfetto":
		return render.Perfetto(w, p)
	case "folded":
		return render.Folded(w, p, profile.Kind(v.kind))
	}
	return render.Text(w, p, options)
}

func (v *viewFlags) writePrices(w io.Writer, list *pricelist.List) error {
	switch v.format {
	case "text":
		return list.WriteText(w)
	case "json":
		return list.WriteJSON(w)
	case "html":
		if err := v.check(w); err != nil {
			return err
		}
		return render.PricesHTML(w, list)
	}
	return errors.New("a price list has no stacks: use --format text, json or html")
}

// positive is a flag that takes a whole number above zero, such as 100,000 or 100k.
type positive int64

func (n *positive) Type() string   { return "N" }
func (n *positive) String() string { return strconv.FormatInt(int64(*n), 10) }

func (n *positive) Set(text string) error {
	parsed, err := units.ParseNumber(text)
	if err != nil || parsed == 0 || parsed != math.Trunc(parsed) {
		return errors.New("give a whole number above zero")
	}
	*n = positive(parsed)
	return nil
}
