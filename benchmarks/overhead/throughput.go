package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

// A service is a server that redis-benchmark can load over loopback TCP.
type service struct {
	name    string
	command func(b *bench, port string) []string
	load    []string
}

var services = []service{
	{"redis GET, 50 clients", func(b *bench, port string) []string {
		return []string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", b.dir}
	}, []string{"-t", "get", "-c", "50"}},
	{"32 threads, a client each", func(b *bench, port string) []string { return []string{b.program("threads"), port} }, []string{"-t", "ping_inline", "-c", "32"}},
}

// throughput prints the requests that each observer costs a server, which has a CPU of its own.
func (b *bench) throughput() error {
	for _, s := range services {
		if err := b.inTurns(s.name+": requests a second, and the share lost", func(o observer) (float64, error) { return b.serve(s, o) },
			func(own, base, _ float64) string { return fmt.Sprintf("%.0f | %.1f%%", own, 100*(1-own/base)) }); err != nil {
			return err
		}
	}
	return nil
}

// firstMillion prints what each observer adds to a thread's first million calls.
func (b *bench) firstMillion() error {
	return b.inTurns("first million calls: ns added to each, and the ratio to syscount's", func(o observer) (float64, error) {
		cmd := gated(b.program("million"))
		var output bytes.Buffer
		cmd.Stdout = &output
		r, err := startAtGate(cmd)
		if err != nil {
			return 0, err
		}
		detach, err := o.attach(b, r.pid)
		if err != nil {
			r.stop()
			return 0, err
		}
		defer detach()
		if err := errors.Join(r.open(), cmd.Wait()); err != nil {
			return 0, err
		}
		return strconv.ParseFloat(output.String(), 64)
	}, func(own, base, peer float64) string {
		return fmt.Sprintf("%+.0f | %.2f×", own-base, (own-base)/(peer-base))
	})
}

// inTurns prints the medians of a measurement under the main observers.
func (b *bench) inTurns(title string, measure func(observer) (float64, error), row func(own, base, peer float64) string) error {
	if !b.only.MatchString(title) {
		return nil
	}
	names, figures := []string{alone, emptyHooks, profiler, syscount}, map[string][]float64{}
	for range b.rounds {
		for _, o := range observers {
			if !slices.Contains(names, o.name) {
				continue
			}
			figure, err := measure(o)
			if err != nil {
				return fmt.Errorf("%s under %s: %w", title, o.name, err)
			}
			figures[o.name] = append(figures[o.name], figure)
		}
	}
	fmt.Printf("\n%s (median of %d)\n\n", title, b.rounds)
	for _, name := range names {
		fmt.Printf("| %s | %s |\n", name, row(quantile(figures[name], 0.5), quantile(figures[alone], 0.5), quantile(figures[syscount], 0.5)))
	}
	return nil
}

func (b *bench) serve(s service, o observer) (perSecond float64, err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	address := free.Addr().String()
	free.Close()
	_, port, _ := net.SplitHostPort(address)
	r, server := &running{}, onCPU(lastCPU, s.command(b, port)...)
	if err := r.spawn(server); err != nil {
		return 0, err
	}
	defer r.stop()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if connection, err := net.Dial("tcp", address); err == nil {
			connection.Close()
			break
		} else if time.Now().After(deadline) {
			return 0, err
		}
	}
	detach, err := o.attach(b, server.Process.Pid)
	if err != nil {
		return 0, err
	}
	defer detach()
	// The first run warms both sides up.
	for _, n := range []string{"20000", "100000"} {
		output, err := onCPU(0, append([]string{"redis-benchmark", "-p", port, "-n", n, "--csv"}, s.load...)...).Output()
		rows, _ := csv.NewReader(bytes.NewReader(output)).ReadAll()
		if err != nil || len(rows) < 2 {
			return 0, fmt.Errorf("redis-benchmark failed: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		if perSecond, err = strconv.ParseFloat(rows[1][1], 64); err != nil {
			return 0, err
		}
	}
	return perSecond, nil
}
