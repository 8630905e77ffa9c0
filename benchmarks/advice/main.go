// Advice scores the findings on real programs, each with a known problem and a fixed twin, or healthy.
//
// A problem gets four marks: the first finding is the cause, it stands at the user's line, its fix
// names the expert's remedy, and its gain is within 25% of what the twin measures unobserved. A twin
// or a healthy program must get no finding. Run it as root from the top of the repository, on a
// quiet machine:
//
//	go run ./benchmarks/advice [-rounds N] [-dir DIR] [-ringtoll PROGRAM] [-save] [NAME...]
//
// With -dir, what has been built, recorded and measured there is used again, so that a change to the
// rules is scored in seconds. It needs gcc, g++, musl-tools, rustc, a JDK, nodejs, git, make, nginx,
// redis, memcached, postgresql, libsqlite3-0, python3-requests, python3-numpy and libopenblas0-pthread.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const testdata = "benchmarks/advice/testdata"

func main() {
	var b bench
	flag.IntVar(&b.rounds, "rounds", 3, "times to run each pair unobserved; 0 measures nothing")
	flag.StringVar(&b.dir, "dir", "", "keep programs, profiles and measurements in this directory")
	flag.StringVar(&b.ringtoll, "ringtoll", "", "the program that records and advises (default: built from this tree)")
	save := flag.Bool("save", false, "replace the profiles that the tests use")
	flag.Parse()
	if err := b.run(flag.Args(), *save); err != nil {
		fmt.Fprintln(os.Stderr, "advice:", err)
		os.Exit(1)
	}
}

type bench struct {
	dir, ringtoll, source string
	rounds                int
}

func (b *bench) run(names []string, save bool) (err error) {
	if b.source, err = filepath.Abs(testdata); err != nil || !exists(b.source) {
		return errors.New("no " + testdata + ": run this from the top of the repository")
	}
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "ringtoll-advice-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if err := b.prepare(); err != nil {
		return err
	}
	var score score
	fmt.Println("| Workload | First finding | Cause | Line | Remedy | Predicted | Measured | Ratio | Twin |\n|---|---|---|---|---|--:|--:|--:|---|")
	for i := range corpus {
		w := &corpus[i]
		if len(names) > 0 && !slices.Contains(names, w.name) {
			continue
		}
		result, err := b.try(w)
		if err == nil && save {
			err = b.saveProfiles(w)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Println(score.add(w, result, b.source))
	}
	fmt.Print("\n", score.String())
	return nil
}

func (b *bench) prepare() (err error) {
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(b.path("results"), 0o755); err != nil {
		return err
	}
	if b.ringtoll == "" {
		b.ringtoll = b.path("ringtoll")
		if err := run(exec.Command("go", "build", "-o", b.ringtoll, "./cmd/ringtoll")); err != nil {
			return err
		}
	}
	if servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); servers != nil {
		os.Setenv("PATH", strings.Join(append(servers, os.Getenv("PATH")), ":"))
	}
	if exists(b.path("database")) {
		return nil
	}
	return run(b.shell("$SRC/prepare.sh", nil))
}

func (b *bench) path(name ...string) string { return filepath.Join(b.dir, filepath.Join(name...)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
