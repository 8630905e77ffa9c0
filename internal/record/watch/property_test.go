package watch

import (
	"os/exec"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/gategen"
)

func TestGeneratedPrograms(t *testing.T) {
	const sample = 40
	testenv.Program(t, "gcc", "gcc")
	withBreakpoints(t, func(t *testing.T, b backend) {
		dir := testenv.OpenDir(t)
		var score gategen.Score
		for seed := range uint64(sample) {
			if b == "ptrace" {
				seed += sample
			}
			c := gategen.Draw(seed)
			command, err := c.Build(dir)
			if err != nil {
				t.Fatal(err)
			}
			if b == "ebpf" {
				testenv.Root(t)
			}
			flags := []string{"check", "--backend", string(b), "--in", gategen.Function, "--max", gategen.Limit, "--"}
			score.Add(seed, c, testenv.Run(t, exec.Command(testenv.Ringtoll(t), append(flags, command...)...)).Status)
		}
		// A sample this small is held to a looser share than the benchmark.
		if len(score.Wrong) > 0 || score.Dirty == 0 || 10*score.CleanPassed < 8*score.Clean {
			t.Errorf("got %+v", score)
		}
	})
}
