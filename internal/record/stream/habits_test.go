package stream_test

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestSummary(t *testing.T) {
	onBoth(t, func(r rig) {
		table, _ := r.trace("files", "-c", "-S", "name", "-e", "writev,dup3,faccessat,gettid")
		var counts []string
		for _, row := range regexp.MustCompile(`(?m)^ *[\d.]+ +[\d.]+ +\d+ (.*)`).FindAllStringSubmatch(table, -1) {
			counts = append(counts, strings.Join(strings.Fields(row[1]), " "))
		}
		r.expect(counts, "1 dup3\n1 1 faccessat\n2 gettid\n1 writev\n5 1 total")
		if !strings.HasPrefix(table, "% time") {
			r.Errorf("the table is not alone:\n%s", table)
		}
		if e := r.events("files", "-C", "-P", "missing.conf"); names(e) != "openat openat" || e[1].Kind != "summary" || e[1].Calls != 1 || e[1].Errors != 1 {
			r.Errorf("got %+v", e)
		}
	})
}

func TestStracesWaysToShowALine(t *testing.T) {
	onBoth(t, func(r rig) {
		for flags, want := range map[string]string{
			"-ttt -e dup3":       `^\d{10}\.\d{6} traced`,
			"-r -e gettid":       `^\+0\.000000 traced.*\n\+\d+\.\d*[1-9]\d* traced`,
			"-x -e openat":       `"\\x61\\x20\\x22(?s:.*)"app.conf"`,
			"-xx -e symlinkat":   `"\\x6c\\x69\\x6e\\x6b"`,
			"-e writev -e w=1,3": `\[\{0x\w+, 2\}, .*\n \| 00000000  61 62 63 64  +\|abcd\|\n`,
		} {
			if got, _ := r.trace("files", strings.Fields(flags)...); !regexp.MustCompile(want).MatchString(got) {
				r.Errorf("%s: %s does not match:\n%s", flags, want, got)
			}
		}
		var data []string
		for _, e := range r.events("files", "-P", "app.conf", "-e", "write,pread64", "-e", "read=all", "-e", "write=4") {
			data = append(data, e.Name+":"+e.Data)
		}
		r.expect(data, "write:\npread64:"+hex.EncodeToString([]byte("1\nabcd")))
	})
}

func TestLongBufferIsDumpedWhole(t *testing.T) {
	onBoth(t, func(r rig) {
		result := testenv.Run(r, r.ringtoll("-e", "write", "-e", "write=3", "--format", "json", "--", testenv.C(r, source), "flood", "/", "3"))
		if got := parse(r, result.Stderr)[2].Data; got != strings.Repeat("01", 4096)+"0000" {
			r.Errorf("got %d digits, ending in %s", len(got), got[max(0, len(got)-8):])
		}
	})
}

func TestRelativePathStartsAtOurDirectory(t *testing.T) {
	onBoth(t, func(r rig) {
		dir := testenv.OpenDir(r)
		cmd := r.ringtoll("-P", "./"+filepath.Base(dir)+"/app.conf", "-e", "write,dup3", "--format", "json", "--", testenv.C(r, source), "files", dir)
		cmd.Dir = filepath.Dir(dir)
		if got := names(parse(r, testenv.Run(r, cmd).Stderr)); got != "write dup3" {
			r.Errorf("got %q", got)
		}
	})
}

func TestSeveralProcesses(t *testing.T) {
	onBoth(t, func(r rig) {
		var pids []string
		var inputs []io.Closer
		for range 3 {
			target := r.command(testenv.C(r, source), "stuck")
			stdin, _ := target.StdinPipe()
			stdout, _ := target.StdoutPipe()
			testenv.Start(r, target)
			readLine(r, stdout)
			pids, inputs = append(pids, strconv.Itoa(target.Process.Pid)), append(inputs, stdin)
		}
		tracing := r.ringtoll("-p", pids[0], "-p", pids[1]+" "+pids[2], "-e", "exit_group", "--format", "json")
		var lines strings.Builder
		tracing.Stdout = &lines
		notices, _ := tracing.StderrPipe()
		testenv.Start(r, tracing)
		readLine(r, notices)
		for _, input := range inputs {
			input.Close()
		}
		must(r, tracing.Wait())
		var ended []string
		for _, e := range parse(r, lines.String()) {
			ended = append(ended, strconv.Itoa(e.PID))
		}
		r.expect(slices.Sorted(slices.Values(ended)), strings.Join(slices.Sorted(slices.Values(pids)), "\n"))
	})
}

func TestPerfettoTimeline(t *testing.T) {
	onBoth(t, func(r rig) {
		text, _ := r.trace("deaths", "--format", "perfetto", "--stacks")
		var timeline struct {
			TraceEvents []struct {
				Ph, Name string
				TID      int
				TS, Dur  float64
				Args     struct{ Name, Function string }
			}
		}
		must(r, json.Unmarshal([]byte(text), &timeline))
		threads, ends, seen := map[int]string{}, map[int]float64{}, map[string]int{}
		for _, e := range timeline.TraceEvents {
			switch seen[e.Ph+" "+e.Name]++; {
			case e.Name == "thread_name":
				threads[e.TID] = e.Args.Name
			case e.Ph != "X":
			case threads[e.TID] == "" || math.Round(e.TS*1e3) < ends[e.TID] || e.Dur < 0 || e.Name == "kill" && e.Args.Function == "":
				r.Errorf("%+v is on an unnamed track, overlaps the slice before it, or lacks its caller", e)
			default:
				ends[e.TID] = math.Round((e.TS + e.Dur) * 1e3)
			}
		}
		if seen["X kill"] != 1 || seen["X wait4"] != 2 || seen["i SIGTERM"] != 1 || seen["i killed"] != 2 {
			r.Errorf("got %v", seen)
		}
	})
}
