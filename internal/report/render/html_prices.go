package render

import (
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

type htmlPrices struct {
	Title, Subtitle string
	Summary         []statement
	Ladder          []rung
	Curves          []chart
	Tables          []htmlTable
}

// A rung is one price on a logarithmic scale.
type rung struct {
	Name, Price, Per string
	Percent          float64
}

// PricesHTML draws a price list on one page that needs no network and no other file.
func PricesHTML(w io.Writer, list *pricelist.List) error {
	page := htmlPrices{Title: "What crossings cost", Subtitle: host.Summary(list.Host), Ladder: ladder(list)}
	for _, warning := range list.Warnings {
		page.Summary = append(page.Summary, statement{"Warning", warning, true})
	}
	all := htmlTable{ID: "prices", Title: "Prices", Columns: []string{"name", "price", "for one", "95% interval", "notes"}}
	curves := htmlTable{ID: "points", Title: "Points of the curves", Columns: []string{"name", "working set", "price", "95% interval"}}
	for _, r := range list.Results {
		price, interval := figureCell(r.Text(), r.NS), figureCell(r.Interval(), r.HighNS-r.LowNS)
		if r.Skipped != "" {
			price, interval = figureCell("skipped", -1), figureCell("", -1)
		}
		notes := listed("; ", slices.Concat([]string{r.About, r.Skipped}, r.Warnings)...)
		all.Rows = append(all.Rows, []htmlCell{textCell(r.Name), price, textCell(r.Per), interval, textCell(notes)})
		for _, p := range r.Curve {
			curves.Rows = append(curves.Rows, []htmlCell{textCell(r.Name), figureCell(units.Bytes(float64(p.Bytes)), p.Bytes),
				figureCell(p.Text(), p.NS), figureCell(p.Interval(), p.HighNS-p.LowNS)})
		}
		if len(r.Curve) > 1 {
			page.Curves = append(page.Curves, curveChart(&r))
		}
	}
	for _, t := range []htmlTable{all, curves} {
		if len(t.Rows) > 0 {
			page.Tables = append(page.Tables, t.compact())
		}
	}
	return templates().ExecuteTemplate(w, "prices.html", page)
}

func ladder(list *pricelist.List) (rungs []rung) {
	priced := slices.DeleteFunc(slices.Clone(list.Results), func(r pricelist.Result) bool { return r.Skipped != "" || r.WithinNoise() })
	slices.SortStableFunc(priced, func(a, b pricelist.Result) int { return cmp.Compare(a.NS, b.NS) })
	for _, r := range priced {
		rungs = append(rungs, rung{r.Name, r.Text(), r.Per, percentOf(math.Log1p(r.NS), math.Log1p(priced[len(priced)-1].NS))})
	}
	return rungs
}

// curveChart plots the median within its interval, against the logarithm of the working set.
func curveChart(r *pricelist.Result) chart {
	curve := slices.SortedStableFunc(slices.Values(r.Curve), func(a, b pricelist.Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var lowest, highest float64
	for _, p := range curve {
		// One noisy point's interval must not flatten the curve: it runs off the chart instead.
		lowest, highest = min(lowest, p.NS), max(highest, min(p.HighNS, 2*p.NS))
	}
	c := chart{Title: r.Name, Top: units.Duration(highest), Bottom: scale{}.time(lowest)}
	smallest, largest := float64(curve[0].Bytes), float64(curve[len(curve)-1].Bytes)
	y := func(ns float64) float64 { return percentOf(ns-lowest, highest-lowest) }
	var xs, medians, lows, highs []float64
	const tickSpacing = 20
	for _, p := range curve {
		x := percentOf(math.Log(float64(p.Bytes)/smallest), math.Log(largest/smallest))
		xs, medians, lows, highs = append(xs, x), append(medians, y(p.NS)), append(lows, y(p.LowNS)), append(highs, y(p.HighNS))
		if len(c.Ticks) == 0 || x-c.Ticks[len(c.Ticks)-1].X >= tickSpacing {
			c.Ticks = append(c.Ticks, tick{x, units.Bytes(float64(p.Bytes))})
		}
	}
	c.Line, c.Band = points(xs, medians), points(xs, highs)
	slices.Reverse(xs)
	slices.Reverse(lows)
	c.Band += points(xs, lows)
	return c
}
