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
	term.expect(`^/ +show only the rows`, "?")
	term.expect(`(?s)CROSSING\n>[^\n]* close\n\n.*^/CLos█$`, "Space", "/", "C", "L", "o", "s")
	term.expect(`^only rows with "CLos"`, "Enter")
	term.expect(`^>.* getppid$`, "Escape")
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
	term.expect(`\A.*\n.*2 calls.*\n +\*RATE/s +ERR/s +TOLL +WAIT  CROSSING\n(.*\n){6}tab view.*…\n\z`)
	term.run("resize-window", "-x", "120", "-y", "40")
	term.expect(`\A(.*\n){39}tab view.*q quit\n\z`)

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
				if strings.HasPrefix(line, "ringtoll: ") { // a launched command's summaries share standard error with these
					continue
				}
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
	s.Update(tea.KeyPressMsg{Text: key})
}

// follow presses each key, after which the screen must match the regular expression beside it.
func follow(t *testing.T, s *screen, steps ...[2]string) {
	t.Helper()
	for _, step := range steps {
		press(s, step[0])
		if got := s.View().Content; !regexp.MustCompile(step[1]).MatchString(got) {
			t.Fatalf("after %s, no %s on:\n%s", step[0], step[1], got)
		}
	}
}

func TestPeersAndStalls(t *testing.T) {
	s := newScreen(Options{}, nil)
	s.Update(halfSecond())
	follow(t, s, [2]string{"4", "not seen: this needs eBPF"}, [2]string{"6", "that view needs --host"})
	s.Update(waiting())
	const peer, stall = `80% +8 +~100ms +~120ms .*127.0.0.1:5432 \(postgres\)  log log.c:7`, `80ms +100ms  app: held up by a lock at log log.c:7[^\n]*;?\s+woken by thread janitor`
	follow(t, s, [2]string{"4", `(?s)2 stalls.*> +` + strings.TrimSuffix(peer, `  log log.c:7`)}, [2]string{"5", `> +` + stall + `\n  at write`})
	var summary strings.Builder
	if err := writeSummary(&summary, waiting(), Options{Rows: 1}); err != nil || !regexp.MustCompile(`(?s)PEER\n +`+peer+`.*STALL\n +`+stall).MatchString(summary.String()) {
		t.Errorf("%v in:\n%s", err, &summary)
	}
}

// waiting is halfSecond with a peer and a stall.
func waiting() sample {
	s := halfSecond()
	p, place := s.whole, s.whole.Sites[0].Place()
	p.Peers = []profile.Peer{{Address: "127.0.0.1:5432", Process: "postgres", Exchanges: 4, WaitNS: 4e8, P50NS: 1e8, P99NS: 12e7, Place: place}}
	p.Stalls = []profile.Stall{{
		AtNS: 1e8, NS: 8e7, Thread: "app", Cause: profile.CauseBlocked, Reason: profile.ReasonLock, Place: place,
		WokenBy: &profile.Waker{By: profile.ByThread, Thread: "janitor"},
	}}
	p.StallCounts = []profile.StallCount{{UpToNS: 1 << 27, Count: 2}}
	return s
}

// onHost has a process that pays much and one that is held up, in units of their own.
func onHost() sample {
	s := waiting()
	process := func(pid int, name string, calls, heldNS int64) profile.Thread {
		return profile.Thread{PID: pid, TID: pid, Name: name, Process: name, Cgroup: "/system.slice/" + name + ".service", Counts: profile.Counts{
			Syscalls: []profile.Syscall{{Name: "write", Count: calls}}, Time: &profile.Time{HeldNS: heldNS},
		}}
	}
	s.whole.Target.Host, s.whole.Prices.SyscallNS = true, 1e6
	s.whole.Threads = []profile.Thread{process(7, "web", 200, 0), process(8, "db", 100, 25e7)}
	return s
}

func TestOnlyTheChosenProcessOfAHostHasStacks(t *testing.T) {
	var asked [][]int
	s := newScreen(Options{Host: true}, func(pids ...int) { asked = append(asked, pids) })
	s.Update(onHost())
	follow(t, s,
		[2]string{"3", `(?s)> +~40% +0 +0 +400 [^\n]* web \(7\)  web.service.*only a chosen process has stacks`},
		[2]string{"8", `> .* web.service\n`},
		[2]string{"s", `> +~20% +50% .* db.service\n`},
		[2]string{"enter", `> .* db \(8\)  db.service\n\n`},
		[2]string{"enter", `(?s)db \(8\):.*\[2 calls\].*> +200 `},
		[2]string{"3", "nothing lately"})
	s.Update(onHost())
	follow(t, s, [2]string{"3", "write  log log.c:7"}, [2]string{"6", "web"}, [2]string{"enter", `web \(7\):`})
	s.Update(onHost()) // a part of this one was still the other's
	follow(t, s, [2]string{"3", "nothing lately"})
	if got := fmt.Sprint(asked); got != "[[8] [] [7]]" {
		t.Errorf("watched %s", got)
	}
}

func TestDrillingDown(t *testing.T) {
	s := newScreen(Options{}, nil)
	s.Update(halfSecond())
	follow(t, s, [][2]string{
		{"1", `> +610 +- +- +- +- .*\(2\)`},
		{"enter", `> +600 +0 .* write\n +10 +10 .* close`},
		{"enter", `> +600 .* write  log log.c:7`},
		{"enter", `> +400 .* log < serve\n +200 .* log < flush\n\n  at write\n  at log log.c:7\n  at serve`},
		{"down", `> +200 .* log < flush(?s:.*)at flush`},
		{"esc", `lines of write`},
	}...)
}

func TestAnyKeysAtAnySize(t *testing.T) {
	keys := strings.Fields("1 2 3 4 5 6 7 8 / ? backspace host tab s p enter enter esc up down pgup pgdown home end x sample sample empty")
	rapid.Check(t, func(t *rapid.T) {
		s := newScreen(Options{Host: rapid.Bool().Draw(t, "host")}, func(...int) {})
		size := tea.WindowSizeMsg{Width: rapid.IntRange(1, 130).Draw(t, "width"), Height: rapid.IntRange(1, 40).Draw(t, "height")}
		s.Update(size)
		for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 10, 30).Draw(t, "keys") {
			switch key {
			case "sample":
				s.Update(halfSecond())
			case "host":
				s.Update(onHost())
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
