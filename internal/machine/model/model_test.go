package model

import (
	"encoding/json"
	"errors"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// solve answers a question written as "name flag=value ...", on a machine with the given prices.
func solve(question string, files fstest.MapFS, prices ...pricelist.Result) (*Answer, error) {
	words := strings.Fields(question)
	given := map[string]string{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		given[name] = value
	}
	m := All[slices.IndexFunc(All, func(m Model) bool { return m.Name == words[0] })]
	return m.Solve(given, Machine{host.Tree{FS: files}, func([]string) (*pricelist.List, error) {
		if prices == nil {
			return nil, errors.New("measured although every price was given")
		}
		return &pricelist.List{Results: prices}, nil
	}})
}

func check(t *testing.T, a *Answer, wanted string) {
	t.Helper()
	got := slices.Clone(a.Notes)
	for _, r := range a.Results {
		got = append(got, r.Name+" "+r.Unit.format(r.Value))
	}
	for want := range strings.SplitSeq(wanted, "; ") {
		if !slices.Contains(got, want) {
			t.Errorf("%v gave %q, want %q", a.Inputs, got, want)
		}
	}
}

func TestWorkedValues(t *testing.T) {
	for question, want := range map[string]string{
		"rate rate=1e5/s cost=86ns":                             "share of a core 0.86%",
		"rate rate=5M cost=193ns":                               "share of a core 96.5%",
		"rate share=10% cost=200ns":                             "highest rate 500,000/s",
		"budget calls=500 cost=150ns target=200us":              "toll 75 µs; share of the target 37.5%",
		"tlb walk=8.33ns pages=64 pcid=no":                      "refill 533 ns",
		"tlb walk=8.33ns pages=1,536 pcid=no":                   "refill 12.8 µs",
		"tlb walk=8.33ns pages=10k entries=1536 pcid=no":        "refill 12.8 µs",
		"tlb walk=8.33ns pages=64 pcid=yes":                     "untagged refill 533 ns; refill 0 ns",
		"irq masked=1.5us":                                      "line ceiling 666,667/s; core ceiling 666,667/s; share of a core 122%",
		"irq masked=0.4us total=10us":                           "line ceiling 2,500,000/s; core ceiling 100,000/s",
		"softirq budget=300 time-limit=2000us cost=10us":        "packets 200; in whole polls 256; The round is bound by time.",
		"softirq budget=300 time-limit=8000us cost=10us":        "packets 300; in whole polls 320; The round is bound by count.",
		"batch cost=2us size=64":                                "cost of an item 31.25 ns",
		"batch cost=2us size=300":                               "cost of an item 6.67 ns",
		"switch direct=1.2us refill=6.4ns working-set=32KiB":    "tail 3.28 µs; total 4.48 µs",
		"switch direct=1.2us refill=6.4ns working-set=256k":     "tail 26.2 µs",
		"block cached=1.2us switch=1.2µs wakeup=5.0us device=0": "blocking read 8.6 µs",
		"slice switch=1.2us tasks=8 slice=3ms":                  "overhead 0.04%; wait 21 ms",
		"slice switch=1.2us tasks=8 slice=50us":                 "overhead 2.34%; wait 350 µs",
		"slice switch=1.2us tasks=8 slice=10us":                 "overhead 10.7%",
	} {
		if a, err := solve(question, nil); err != nil {
			t.Errorf("%s: %v", question, err)
		} else {
			check(t, a, want)
		}
	}
}

func priced(name string, ns float64) pricelist.Result {
	return pricelist.Result{Name: name, Figure: pricelist.Figure{NS: ns}}
}

func TestDefaultsComeFromTheMachine(t *testing.T) {
	files := fstest.MapFS{
		"proc/self/sched":                       {Data: []byte("se.slice      :     1400000\n")},
		"proc/sys/net/core/netdev_budget":       {Data: []byte("600\n")},
		"proc/sys/net/core/netdev_budget_usecs": {Data: []byte("2000\n")},
	}
	prices := []pricelist.Result{priced("syscall/getppid", 480), priced("switch/pipe-same-cpu", 4400), priced("switch/pipe-no-switch", 1000)}
	for question, want := range map[string]string{
		"rate rate=2million":      "share of a core 96%",
		"rate rate=2M cost=100ns": "share of a core 20%",
		"slice tasks=3":           "overhead 0.0856%; wait 2.8 ms",
		"softirq cost=1us":        "packets 600",
		"softirq cost=5us":        "packets 400",
	} {
		if a, err := solve(question, files, prices...); err != nil {
			t.Errorf("%s: %v", question, err)
		} else {
			check(t, a, want)
		}
	}
}

func TestAnAnswerKeepsItsPricesWarnings(t *testing.T) {
	used, unused := priced("syscall/getppid", 480), priced("switch/futex", 9000)
	used.Warnings, unused.Warnings = []string{"unsteady"}, []string{"beside the point"}
	list := &pricelist.List{Warnings: []string{"busy"}, Results: []pricelist.Result{used, unused}}
	a, err := rateModel.Solve(nil, Machine{Prices: func([]string) (*pricelist.List, error) { return list, nil }})
	if want := []string{lowerBound, "! busy", "! syscall/getppid: unsteady"}; err != nil || !slices.Equal(a.Notes, want) {
		t.Errorf("got %+v and %v, want the notes %q", a, err, want)
	}
}

func TestBadInput(t *testing.T) {
	for question, want := range map[string]string{
		"rate rate=0":          `--rate "0": it must be above zero`,
		"rate cost=-5ns":       "above zero",
		"rate rate=NaN":        "give a rate",
		"rate rate=1,5M":       "give a rate",
		"rate rate=1e300":      "out of range",
		"rate share=10":        "such as 10%",
		"batch size=1.5":       "a whole number",
		"batch cost=2parsecs":  "give a time",
		"block device=-1us":    "must not be negative",
		"tlb pcid=maybe":       "yes or no",
		"irq masked=2 total=1": "cannot be shorter",
		"rate":                 "give --cost: syscall/getppid did not run: no",
		"tlb":                  "give --walk: the price list has no row indirect/tlb-walk",
	} {
		_, err := solve(question, nil, pricelist.Result{Name: "syscall/getppid", Skipped: "no"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", question, err, want)
		}
	}
}

func TestCommand(t *testing.T) {
	run := func(args ...string) testenv.Result {
		return testenv.Run(t, testenv.AsUser(exec.Command(testenv.Ringtoll(t), append([]string{"model"}, args...)...)))
	}
	given := run("budget", "--calls", "500", "--cost", "150ns", "--target", "200us")
	if want := "toll = calls x cost\n     = 500 x 150 ns\n     = ~75 µs\n"; !strings.Contains(given.Stdout, want) {
		t.Errorf("no formula in %+v", given)
	}
	var a Answer
	if measured := run("rate", "--rate", "2M", "--format", "json"); json.Unmarshal([]byte(measured.Stdout), &a) != nil {
		t.Fatalf("got %+v", measured)
	}
	if cost := a.Inputs[1]; cost.Source != "measured: syscall/getppid" || cost.Value <= 0 || math.Abs(a.Results[0].Value/(cost.Value*2e-3)-1) > 1e-9 {
		t.Errorf("got %+v", a)
	}
	if unknown := run("swich", "--direct", "1us"); unknown.Status != 125 || !strings.Contains(unknown.Stderr, "did you mean switch") {
		t.Errorf("got %+v", unknown)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1.2us", "2M/s", "1,536", "10%", "32 KiB", "1e-400", "yes"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for unit := range spellings {
			if value, err := unit.parse(text, true); err == nil && (!(value >= 0 && value <= largest) || unit.format(value) == "") {
				t.Errorf("%q as %s gave %v", text, unit, value)
			}
		}
	})
}
