package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/model"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

func newModel() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "model NAME",
		Short: "Work out a what-if question from this machine's prices",
		Long: "Work out a what-if question, and show the formula. A price that no flag gives is measured\n" +
			"on the spot, or read from --prices.",
		Example: "  ringtoll model rate --rate 2M\n" +
			"  ringtoll model budget --calls 500 --cost 150ns --target 200us",
	}
	for _, m := range model.All {
		cmd.AddCommand(newOneModel(m))
	}
	return cmd
}

func newOneModel(m model.Model) *cobra.Command {
	var format, saved string
	cmd := &cobra.Command{
		Use:   m.Name,
		Short: m.Question,
		Args:  exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			given := map[string]string{}
			for _, in := range m.Inputs {
				if flag := cmd.Flag(in.Name); flag.Changed {
					given[in.Name] = flag.Value.String()
				}
			}
			prices := func(rows []string) (*pricelist.List, error) { return bench.Run(cmd.Context(), bench.Quick(rows...)) }
			if saved != "" {
				list, err := pricelist.Load(saved)
				if err != nil {
					return err
				}
				prices = func([]string) (*pricelist.List, error) { return list, nil }
			}
			answer, err := m.Solve(given, model.Machine{Tree: host.Live(), Prices: prices})
			if err != nil {
				return err
			}
			if format == "json" {
				return termtext.WriteJSON(cmd.OutOrStdout(), answer)
			}
			return answer.WriteText(cmd.OutOrStdout())
		},
	}
	for _, in := range m.Inputs {
		cmd.Flags().Var(&quantity{unit: in.Unit}, in.Name, fmt.Sprintf("%s (default: %s)", in.Usage, in.Default()))
	}
	formatFlag(cmd, &format)
	cmd.Flags().StringVar(&saved, "prices", "", "take prices from this saved `FILE` instead of measuring them")
	cmd.Flags().SortFlags = false
	return cmd
}

// quantity is a flag that keeps what was typed, for the model to read in its unit.
type quantity struct {
	unit model.Unit
	text string
}

func (q *quantity) Type() string   { return q.unit.Placeholder() }
func (q *quantity) String() string { return q.text }

func (q *quantity) Set(text string) error {
	q.text = text
	return nil
}
