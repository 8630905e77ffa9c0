package model

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

// A price is an input that follows from rows of a price list.
type price struct {
	rows    []string
	formula string
	derive  func(ns []float64) float64
}

func row(name string) *price {
	return &price{[]string{name}, name, func(ns []float64) float64 { return ns[0] }}
}

var (
	emptyCall    = row("syscall/getppid")
	directSwitch = &price{
		[]string{"switch/pipe-same-cpu", "switch/pipe-no-switch"}, "switch/pipe-same-cpu / 2 - switch/pipe-no-switch",
		func(ns []float64) float64 { return bench.DirectSwitch(ns[0], ns[1]) },
	}
	wakeUp = &price{[]string{"switch/futex"}, "switch/futex / 2", func(ns []float64) float64 { return ns[0] / 2 }}
)

func (p *price) from(list *pricelist.List) (float64, error) {
	var ns []float64
	for _, name := range p.rows {
		result, ok := list.Find(name)
		if !ok {
			return 0, missing(list, name)
		}
		ns = append(ns, result.NS)
	}
	value := p.derive(ns)
	if value < smallest {
		return 0, fmt.Errorf("%s is within noise", p.formula)
	}
	return value, nil
}

func missing(list *pricelist.List, name string) error {
	for _, result := range list.Results {
		if result.Name == name {
			return fmt.Errorf("%s did not run: %s", name, result.Skipped)
		}
	}
	return fmt.Errorf("the price list has no row %s", name)
}
