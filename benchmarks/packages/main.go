// Packages measures the public packages beside their peers, and prints a Markdown
// table. uring needs fio. xdp needs root, two CPUs, and Debian's dpdk-dev and
// librte-net-af-xdp23.
//
//	go run -C benchmarks/packages . [-rounds N] [batch|hot|uring|mapped|datagram|xdp]...
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

// A contest is one job, done by this project's package and then by its peers.
type contest struct {
	pkg, job string
	runners  []runner
}

// A runner does the job once and returns its cost in nanoseconds.
type runner struct {
	name string
	run  func() (float64, error)
}

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 5, "how often to run each contestant")
	flag.Parse()
	if err := run(max(*rounds, 1), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(rounds int, chosen []string) error {
	dir, err := os.MkdirTemp("", "packages")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	data, err := createData(dir)
	if err != nil {
		return err
	}
	contests := slices.Concat(batchContests(dir), hotContests(), readContests(data), datagramContests(), xdpContests())
	for _, name := range chosen {
		if !slices.ContainsFunc(contests, func(c contest) bool { return c.pkg == name }) {
			return fmt.Errorf("no package %q: choose from batch, hot, uring, mapped, datagram and xdp", name)
		}
	}
	fmt.Printf("| Job | With | ns, median of %d | Range | Ours is faster by |\n|---|---|--:|--:|--:|\n", rounds)
	for _, c := range contests {
		if len(chosen) == 0 || slices.Contains(chosen, c.pkg) {
			if err := c.hold(rounds); err != nil {
				return err
			}
		}
	}
	return nil
}

// hold interleaves the runners, so that each meets the same moods of the machine.
func (c contest) hold(rounds int) error {
	costs := make([][]float64, len(c.runners))
	for range rounds {
		for i, r := range c.runners {
			ns, err := r.run()
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			costs[i] = append(costs[i], ns)
		}
	}
	for i, r := range c.runners {
		slices.Sort(costs[i])
		median := costs[i][rounds/2]
		job, ratio := c.job, ""
		if i > 0 {
			job, ratio = "", fmt.Sprintf("%.2f x", median/costs[0][rounds/2])
		}
		cells := []string{job, r.name, figure(median), figure(costs[i][0]) + " - " + figure(costs[i][rounds-1]), ratio}
		fmt.Println("|", strings.Join(cells, " | "), "|")
	}
	return nil
}

func figure(ns float64) string {
	if ns < 100 {
		return fmt.Sprintf("%.1f", ns)
	}
	return fmt.Sprintf("%.0f", ns)
}
