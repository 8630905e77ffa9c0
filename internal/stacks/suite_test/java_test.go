package suite_test

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

var java = register(subject{
	runtime: testenv.Java, source: "testdata/java/Split.java", function: "Split.split",
	command: func(t testing.TB, installed testenv.Installation) []string {
		return []string{installed.Program, "-cp", javaClasses(t), "Split"}
	},
})

var javaBuild struct {
	sync.Once
	dir    string
	output []byte
	err    error
}

// javaClasses compiles the fixtures once, with the oldest version, and returns their directory.
func javaClasses(t testing.TB) string {
	t.Helper()
	b, javac := &javaBuild, testenv.Program(t, "javac", "openjdk-17-jdk-headless")
	beside := filepath.Dir(testenv.Ringtoll(t)) // which is removed after the tests
	b.Do(func() {
		b.dir = filepath.Join(beside, "java")
		sources := []string{
			"testdata/java/Split.java", "testdata/java/shop/Main.java", "testdata/java/ledger/Ledger.java",
			"../hotspot/testdata/Locks.java",
		}
		if b.err = os.Mkdir(b.dir, 0o755); b.err == nil {
			b.output, b.err = exec.Command(javac, append([]string{"-J-XX:TieredStopAtLevel=1", "-d", b.dir}, sources...)...).CombinedOutput()
		}
	})
	if b.err != nil {
		t.Fatalf("javac: %v\n%s", b.err, b.output)
	}
	return b.dir
}

// jar packs the classes of one package, with some lines for its manifest.
func jar(r rig, path, pkg, manifest string) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	add := func(name string, content []byte) {
		entry, err := archive.Create(name)
		must(r, err)
		_, err = entry.Write(content)
		must(r, err)
	}
	add("META-INF/MANIFEST.MF", []byte("Manifest-Version: 1.0\n"+manifest))
	classes, _ := filepath.Glob(filepath.Join(javaClasses(r), pkg, "*.class"))
	for _, class := range classes {
		content, err := os.ReadFile(class)
		must(r, err)
		add(pkg+"/"+filepath.Base(class), content)
	}
	must(r, archive.Close())
	must(r, os.WriteFile(path, packed.Bytes(), 0o600))
}

func TestJavaTellsTheUsersJarFromADependency(t *testing.T) {
	t.Parallel()
	java.onOneVersion(t, []string{profile.BackendPtrace}, func(r rig) {
		dir := r.TempDir()
		jar(r, filepath.Join(dir, "shop.jar"), "shop", "Main-Class: shop.Main\nClass-Path: ledger-1.4.jar\n")
		jar(r, filepath.Join(dir, "ledger-1.4.jar"), "ledger", "")
		line := testenv.Line(r, "testdata/java/shop/Main.java", "line:add")
		want := []profile.Frame{
			{Function: "ledger.Ledger.add", File: "ledger/Ledger.java", Line: 8, Module: "ledger-1.4.jar", Library: "ledger", Origin: profile.OriginLibrary},
			{Function: "shop.Main.main", File: "shop/Main.java", Line: line, Module: "shop.jar", Origin: profile.OriginOwn},
		}
		var count int64
		for _, site := range r.launch(r.installed.Program, "-jar", filepath.Join(dir, "shop.jar")).Sites {
			if site.Kind != profile.KindSyscall || site.Name != "write" || site.Function != "shop.Main.main" {
				continue
			}
			count += site.Count
			notRuntime := slices.DeleteFunc(site.Stack, func(f profile.Frame) bool { return f.Origin == profile.OriginRuntime })
			if !slices.Equal(notRuntime, want) || site.Language != "java" {
				r.Errorf("in %q, got %+v, want %+v", site.Language, notRuntime, want)
			}
		}
		if count != 30 {
			r.Errorf("shop.Main.main made %d writes, want 30", count)
		}
	})
}

var (
	jstackThread = regexp.MustCompile(`^".* nid=(\w+)`)
	jstackFrame  = regexp.MustCompile(`^\tat ([^(]+)\((?:[^/]*/)?([^)]*)\)`)
	// jstack shows the classes of lambdas, by their addresses.
	hiddenClass = regexp.MustCompile(`/0x[0-9a-f]+\.`)
)

// jstack returns "function FILE:LINE" for the frames of each thread that has any.
func (r rig) jstack(pid int) map[int][]string {
	stacks, tid := map[int][]string{}, 0
	for line := range strings.Lines(r.run(filepath.Join(r.installed.Prefix, "bin", "jstack"), strconv.Itoa(pid)).Stdout) {
		if m := jstackThread.FindStringSubmatch(line); m != nil {
			id, err := strconv.ParseInt(m[1], 0, 0)
			must(r, err)
			tid = int(id)
		} else if strings.HasPrefix(line, "Found one Java-level deadlock") {
			break
		} else if m := jstackFrame.FindStringSubmatch(line); m != nil && !hiddenClass.MatchString(m[1]) {
			stacks[tid] = append(stacks[tid], m[1]+" "+m[2])
		}
	}
	return stacks
}

func TestJavaStacksAreThoseOfJstack(t *testing.T) {
	t.Parallel()
	modes := [][]string{{"-Xint"}, {"-Xcomp", "-XX:TieredStopAtLevel=1"}}
	if testenv.AllRuntimes() {
		modes = append(modes, []string{"-Xcomp", "-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,java.lang.invoke.*::*"})
	}
	java.onVersions(t, noBackend, func(r rig) {
		for _, options := range modes {
			target := r.start(slices.Concat([]string{r.installed.Program}, options, []string{"-cp", javaClasses(r), "Locks"})...)
			target.await("ready")
			want, got := r.jstack(target.pid), r.stacksOf(target.pid)
			if len(want) < 12 {
				r.Errorf("%s: jstack shows only %d threads", options, len(want))
			}
			for tid, frames := range want {
				var ours []string
				for _, f := range got[tid] {
					switch {
					case !strings.HasSuffix(f.File, ".java"):
					case f.Line == 0:
						ours = append(ours, f.Function+" Native Method")
					default:
						ours = append(ours, f.Function+" "+placeOf(f.File, f.Line))
					}
				}
				if !slices.Equal(ours, frames) {
					r.Errorf("%s: thread %d has\n%s\nbut for jstack\n%s", options, tid, strings.Join(ours, "\n"), strings.Join(frames, "\n"))
				}
			}
		}
	})
}
