package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/noise"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

// floorsUS are the lengths from which gaps are counted. Both tools' histograms have edges there.
var floorsUS = []int{1, 16, 128}

// A second is the rate of gaps from each floor up, and then the longest gap in nanoseconds.
type second [4]float64

func gaps(s setup) error {
	const rounds = 7
	tools := []struct {
		name    string
		measure func() (second, error)
	}{
		{"`oslat`", s.oslat},
		{"`ringtoll noise --no-causes`", func() (second, error) { return s.noise("--no-causes") }},
		{"`ringtoll noise`", func() (second, error) { return s.noise() }},
	}
	columns := make([][len(second{})][]float64, len(tools))
	for range rounds {
		for i, tool := range tools {
			figures, err := tool.measure()
			if err != nil {
				return err
			}
			for j, figure := range figures {
				columns[i][j] = append(columns[i][j], figure)
			}
		}
	}
	fmt.Printf("| Tool | Gaps/s from %d µs | From %d µs | From %d µs | Longest |\n|---|---|---|---|---|\n", floorsUS[0], floorsUS[1], floorsUS[2])
	for i, tool := range tools {
		fmt.Printf("| %s |", tool.name)
		for j, column := range columns[i] {
			if f := pricelist.Summarize(column); j < len(floorsUS) {
				fmt.Printf(" %.0f (%.0f to %.0f) |", f.NS, f.LowNS, f.HighNS)
			} else {
				fmt.Printf(" %s (%s) |\n", units.Duration(f.NS), f.Interval())
			}
		}
	}
	fmt.Printf("\nMedians of %d interleaved runs of one second, with their 95%% intervals.\n", rounds)
	return nil
}

func (figures *second) count(fromUS int, perSecond float64) {
	for i, floor := range floorsUS {
		if fromUS >= floor {
			figures[i] += perSecond
		}
	}
}

func (s setup) noise(flags ...string) (figures second, err error) {
	var report noise.Report
	if err := s.report(&report, append([]string{"noise", "-d", "1"}, flags...)...); err != nil {
		return figures, err
	}
	if len(flags) == 0 && report.Causes == nil {
		return figures, errors.New("noise had no eBPF: run this as root")
	}
	for _, bucket := range report.Histogram {
		figures.count(int(bucket.FromNS/1000), float64(bucket.Count)/float64(report.DurationNS)*1e9)
	}
	figures[len(floorsUS)] = float64(report.MaxNS)
	return figures, nil
}

func (s setup) oslat() (figures second, err error) {
	path := filepath.Join(s.dir, "oslat.json")
	if _, err := output("oslat", "-q", "-c", s.cpu, "-C", s.other, "-D", "1", "-b", "256", "--json="+path); err != nil {
		return figures, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return figures, err
	}
	var report struct {
		Thread map[string]struct {
			Max, Duration float64
			Histogram     map[int]float64 // by each bucket's upper edge, in µs
		}
	}
	if err := json.Unmarshal(data, &report); err != nil {
		return figures, err
	}
	thread := report.Thread["0"]
	for edge, count := range thread.Histogram {
		figures.count(edge-1, count/thread.Duration)
	}
	figures[len(floorsUS)] = thread.Max * 1000
	return figures, nil
}
