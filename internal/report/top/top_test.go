package top

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const tickerSource = "testdata/ticker.c"

// terminal is a tmux server of the test's own, with one 80x24 window.
type terminal struct {
	*testing.T
	tmux, socket string
}

func openTerminal(t *testing.T, script string) terminal {
	t.Helper()
	term := terminal{t, testenv.Program(t, "tmux", "tmux"), filepath.Join(testenv.OpenDir(t), "tmux")}
	term.run("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script+"; exec sleep 600")
	t.Cleanup(func() { term.run("kill-server") })
	return term
}

func (term terminal) run(args ...string) string {
	term.Helper()
	result := testenv.Run(term, exec.Command(term.tmux, append([]string{"-u", "-f", "/dev/null", "-S", term.socket}, args...)...))
	if result.Status != 0 {
		term.Fatalf("tmux %v: %s", args, result.Stderr)
	}
	return result.Stdout
}

// expect presses keys, and returns the screen once it matches the regular expression.
func (term terminal) expect(pattern string, keys ...string) string {
	term.Helper()
	if len(keys) > 0 {
		term.run(append([]string{"send-keys"}, keys...)...)
	}
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(20 * time.Millisecond) {
		screen := term.run("capture-pane", "-p")
		if regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			return screen
		}
		if time.Now().After(deadline) {
			term.Fatalf("after %v, no %s on:\n%s", keys, pattern, screen)
		}
	}
}

func TestInTmux(t *testing.T) {
	testenv.Root(t)
	pid := testenv.Start(t, exec.Command(testenv.C(t, tickerSource))).Process.Pid
	saved := filepath.Join(testenv.OpenDir(t), "p")
	term := openTerminal(t, fmt.Sprintf(`modes=$(stty -g); %s top -i 300ms -o %s -p %d; echo status $?; [ "$modes" = "$(stty -g)" ] && echo restored`,
		termtext.Shell(testenv.Ringtoll(t)), termtext.Shell(saved), pid))
	line := fmt.Sprintf(`ask_parent ticker\.c:%d`, testenv.Line(t, tickerSource, "the busy line"))

	term.expect(`(?s)^syscall +[0-9.k]+/s [ ▁-█]{3}.*\[2 calls\].*^>[^\n]* getppid$.*q quit`)
	term.expect(`^>.* close$`, "s") // by errors
	term.expect(`(?s)\[1 threads\].*^>[^\n]* ticker \(\d+\)$.* fail\\x1b\[2J \(\d+\)$`, "1")

	// Load can put any row on top for a moment, so pause until the right one is caught there.
	var paused string
	testenv.Eventually(t, "the busy line is paused on top", func() bool {
		term.expect(`\[3 lines\]`, "3")
		if paused = term.expect(`^PAUSED.* on ebpf`, "p"); regexp.MustCompile(`>.* getppid  ` + line).MatchString(paused) {
			return true
		}
		term.expect(`^ticker`, "p")
		return false
	})
	time.Sleep(time.Second)
	if before, _, _ := strings.Cut(paused, "on ebpf"); !strings.HasPrefix(term.expect("PAUSED"), before) {
		t.Errorf("the clock moved during a pause, from %s", before)
	}
	term.expect(`(?s)stacks of getppid.*^  at `+line+`\n  at from_(left|right) `, "Enter")
	term.expect(`\[3 lines\]`, "Escape")
	term.expect(`(?s)^ticker.*\[2 calls\]`, "p", "2")

	term.run("resize-window", "-x", "50", "-y", "10")
	term.expect(`\A.*\n.*2 calls.*\n +\*RATE/s +ERR/s +TOLL +WAIT  CROSSING\n(.*\n){6}1-3 view.*…\n\z`)
	term.run("resize-window", "-x", "120", "-y", "40")
	term.expect(`\A(.*\n){39}1-3 view.*q quit\n\z`)

	term.expect(`^saved `, "w")
	if p, err := profile.Load(saved); err != nil || p.Totals.Syscall("getppid").Count == 0 {
		t.Errorf("the saved profile: %v", err)
	}
	term.expect(`(?s)^a second: syscall.*^status 0\nrestored$`, "q")
	if state := term.run("display-message", "-p", "#{alternate_on} #{cursor_flag}"); state != "0 1\n" {
		t.Errorf("alternate screen and cursor: %s", state)
	}
}

func TestScreenEndsWithALaunchedCommand(t *testing.T) {
	term := openTerminal(t, fmt.Sprintf(`%s top --backend ptrace -i 100ms -d 1h -- %s; echo status $?`,
		termtext.Shell(testenv.Ringtoll(t)), termtext.Shell(testenv.C(t, tickerSource))))
	screen := term.expect(`(?s)ticker \(pid \d+\) at \S+ on ptrace.*^interrupt +not seen`)
	pid, _ := strconv.Atoi(regexp.MustCompile(`pid (\d+)`).FindStringSubmatch(screen)[1])
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	term.expect(`^status 0$`)
}

func TestPipedSummaries(t *testing.T) {
	for _, backend := range []string{profile.BackendPtrace, profile.BackendEBPF} {
		t.Run(backend, func(t *testing.T) {
			if backend == profile.BackendEBPF {
				testenv.Root(t)
			}
			run := func(format string) string {
				result := testenv.Run(t, exec.Command(testenv.Ringtoll(t), "top", "--backend", backend, "--format", format,
					"-i", "200ms", "-d", "1s", "--top", "50", "--", testenv.C(t, tickerSource)))
				if result.Status != 0 || result.Stdout != "" {
					t.Fatalf("%+v", result)
				}
				return result.Stderr
			}
			if text := run("text"); strings.Contains(text, "\x1b") || !strings.Contains(text, "a second: syscall") || !strings.Contains(text, "THREAD") {
				t.Errorf("%q", text)
			}
			for line := range strings.Lines(run("json")) {
				var window profile.Profile
				if err := json.Unmarshal([]byte(line), &window); err != nil || window.DurationNS <= 0 || window.Backend != backend {
					t.Errorf("%v in %s", err, line)
				}
			}
		})
	}
}

// halfSecond is a window in which one line was reached by two stacks.
func halfSecond() sample {
	counts := profile.Counts{Syscalls: []profile.Syscall{{Name: "write", Count: 300}, {Name: "close", Count: 5, Errors: 5}}}
	site := func(caller string, count int64) profile.Site {
		return profile.Site{
			Kind: profile.KindSyscall, Name: "write", Count: count, Function: "log", File: "/src/log.c", Line: 7,
			Stack:   []profile.Frame{{Function: "write"}, {Function: "log", File: "/src/log.c", Line: 7}, {Function: caller}},
			Threads: map[string]int64{"日本語\x1b[2J": count},
		}
	}
	p := &profile.Profile{
		DurationNS: 5e8, Totals: counts, Warnings: []string{"one\ntwo"},
		Threads: []profile.Thread{{TID: 2, Name: "日本語\x1b[2J", Counts: counts}},
		Sites:   []profile.Site{site("serve", 200), site("flush", 100)},
	}
	return sample{p, p}
}

func press(s *screen, key string) {
	s.press(key)
	s.Update(tea.WindowSizeMsg{})
}

func TestDrillingDown(t *testing.T) {
	s := newScreen(Options{})
	s.Update(halfSecond())
	for _, step := range [][2]string{
		{"1", `> +610 +- +- +- +- .*\(2\)`},
		{"enter", `> +600 +0 .* write\n +10 +10 .* close`},
		{"enter", `> +600 .* write  log log.c:7`},
		{"enter", `> +400 .* log < serve\n +200 .* log < flush\n\n  at write\n  at log log.c:7\n  at serve`},
		{"down", `> +200 .* log < flush(?s:.*)at flush`},
		{"esc", `lines of write`},
	} {
		press(s, step[0])
		if got := s.View().Content; !regexp.MustCompile(step[1]).MatchString(got) {
			t.Fatalf("after %s, no %s on:\n%s", step[0], step[1], got)
		}
	}
}

func TestAnyKeysAtAnySize(t *testing.T) {
	keys := strings.Fields("1 2 3 tab s p enter enter esc up down pgup pgdown home end x sample sample empty")
	rapid.Check(t, func(t *rapid.T) {
		s := newScreen(Options{})
		size := tea.WindowSizeMsg{Width: rapid.IntRange(1, 130).Draw(t, "width"), Height: rapid.IntRange(1, 40).Draw(t, "height")}
		s.Update(size)
		for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 10, 30).Draw(t, "keys") {
			switch key {
			case "sample":
				s.Update(halfSecond())
			case "empty":
				s.Update(sample{&profile.Profile{}, &profile.Profile{}})
			default:
				press(s, key)
			}
			lines := strings.Split(s.View().Content, "\n")
			for _, line := range lines {
				if len(lines) > size.Height || ansi.StringWidth(line) > size.Width || strings.Contains(line, "\x1b") {
					t.Fatalf("%d lines, with %q", len(lines), line)
				}
			}
		}
	})
}
