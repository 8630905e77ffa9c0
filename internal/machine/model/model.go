// Package model answers what-if questions with a line of arithmetic each, and shows the line.
package model

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

// A Model is one question.
type Model struct {
	Name     string
	Question string
	Inputs   []Input

	solve func(s *sheet) error
}

// An Input is one of a model's flags.
type Input struct {
	Name  string
	Unit  Unit
	Usage string

	zeroOK bool
	// Without its flag, an input comes from the first of these that it has.
	price   *price
	setting func(host.Tree) (float64, bool)
	sameAs  string
	assumed float64
}

// Default says where the input comes from when its flag is not given.
func (in Input) Default() string {
	switch {
	case in.price != nil:
		return "measured"
	case in.setting != nil:
		return "this host's"
	case in.sameAs != "":
		return "--" + in.sameAs
	}
	return in.Unit.format(in.assumed)
}

// A Machine supplies the inputs that the user leaves out.
type Machine struct {
	Tree host.Tree
	// Prices returns a list that should hold the named rows. It is called at most once.
	Prices func(rows []string) (*pricelist.List, error)
}

// An Answer is a model's inputs and results.
type Answer struct {
	Model    string   `json:"model"`
	Question string   `json:"question"`
	Inputs   []Value  `json:"inputs"`
	Results  []Result `json:"results"`
	Notes    []string `json:"notes"`
	// Estimated is always true: a model is arithmetic, not a measurement.
	Estimated bool `json:"estimated"`
}

// A Value is an input as it was used.
type Value struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Unit   Unit    `json:"unit"`
	Source string  `json:"source"`
}

// A Result is one figure, with its formula in words and in numbers.
type Result struct {
	Name    string  `json:"name"`
	Value   float64 `json:"value"`
	Unit    Unit    `json:"unit"`
	Formula string  `json:"formula"`
	Worked  string  `json:"worked"`
}

// Solve answers the question. given holds the flags that the user set, as they were typed.
func (m Model) Solve(given map[string]string, machine Machine) (*Answer, error) {
	s := &sheet{Answer{Model: m.Name, Question: m.Question, Notes: []string{}, Estimated: true}}
	var rows []string
	for _, in := range m.Inputs {
		value := Value{Name: in.Name, Unit: in.Unit}
		if text, ok := given[in.Name]; ok {
			var err error
			if value.Value, err = in.Unit.parse(text, in.zeroOK); err != nil {
				return nil, fmt.Errorf("--%s %.40q: %w", in.Name, text, err)
			}
			value.Source = "given"
		} else if in.price != nil {
			rows = append(rows, in.price.rows...)
		}
		s.Inputs = append(s.Inputs, value)
	}
	var prices *pricelist.List
	if len(rows) > 0 {
		var err error
		if prices, err = machine.Prices(rows); err != nil {
			return nil, err
		}
	}
	for i, in := range m.Inputs {
		if s.Inputs[i].Source == "" {
			if err := s.fill(&s.Inputs[i], in, machine.Tree, prices); err != nil {
				return nil, err
			}
		}
	}
	if err := m.solve(s); err != nil {
		return nil, err
	}
	if prices != nil {
		s.noteWarnings(prices, rows)
	}
	return &s.Answer, nil
}

// A sheet is an answer being worked out.
type sheet struct{ Answer }

func (s *sheet) fill(value *Value, in Input, tree host.Tree, prices *pricelist.List) (err error) {
	value.Value, value.Source = in.assumed, "assumed"
	switch {
	case in.price != nil:
		value.Source = "measured: " + in.price.formula
		if value.Value, err = in.price.from(prices); err != nil {
			return fmt.Errorf("give --%s: %w", in.Name, err)
		}
	case in.setting != nil:
		if setting, ok := in.setting(tree); ok && (setting > 0 || in.Unit == Switch) {
			value.Value, value.Source = setting, "this host"
		}
	case in.sameAs != "":
		value.Value, value.Source = s.get(in.sameAs), "same as "+in.sameAs
	}
	return nil
}

func (s *sheet) lookup(name string) Value {
	if i := slices.IndexFunc(s.Results, func(r Result) bool { return r.Name == name }); i >= 0 {
		return Value{Value: s.Results[i].Value, Unit: s.Results[i].Unit}
	}
	return s.Inputs[slices.IndexFunc(s.Inputs, func(v Value) bool { return v.Name == name })]
}

func (s *sheet) get(name string) float64 { return s.lookup(name).Value }

var reference = regexp.MustCompile(`\{[a-z -]+\}`)

// put adds a result. Its formula names inputs and earlier results in braces.
func (s *sheet) put(name string, unit Unit, formula string, value float64) float64 {
	bare := func(ref string) string { return strings.Trim(ref, "{}") }
	worked := reference.ReplaceAllStringFunc(formula, func(ref string) string {
		v := s.lookup(bare(ref))
		return v.Unit.format(v.Value)
	})
	s.Results = append(s.Results, Result{name, significant(value, 12), unit, reference.ReplaceAllStringFunc(formula, bare), worked})
	return value
}

func (s *sheet) note(text string) { s.Notes = append(s.Notes, text) }

// noteWarnings passes on what weakens the rows that the answer rests on.
func (s *sheet) noteWarnings(prices *pricelist.List, rows []string) {
	for _, warning := range prices.Warnings {
		s.note("! " + termtext.Text(warning))
	}
	for _, result := range prices.Results {
		if slices.Contains(rows, result.Name) {
			for _, warning := range result.Warnings {
				s.note("! " + result.Name + ": " + termtext.Text(warning))
			}
		}
	}
}

// WriteText writes the answer for a person.
func (a *Answer) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", a.Question)
	for _, v := range a.Inputs {
		fmt.Fprintf(&b, "  --%-12s %13s  %s\n", v.Name, v.Unit.format(v.Value), termtext.Text(v.Source))
	}
	for _, r := range a.Results {
		indent := strings.Repeat(" ", len(r.Name))
		fmt.Fprintf(&b, "\n%s = %s\n%s = %s\n%s = ~%s\n", r.Name, r.Formula, indent, r.Worked, indent, r.Unit.format(r.Value))
	}
	if len(a.Notes) > 0 {
		fmt.Fprintf(&b, "\n%s\n", strings.Join(a.Notes, "\n"))
	}
	_, err := io.WriteString(w, b.String())
	return err
}
