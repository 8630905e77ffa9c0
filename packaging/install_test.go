package main

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shell runs a script in dir and returns its output. A cold build can take minutes.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euc", script, "bash"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	out, err := output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// TestInstall follows docs/install.md, far from the checkout.
func TestInstall(t *testing.T) {
	testenv.Program(t, "git", "git")
	testenv.Program(t, "dpkg-deb", "dpkg")
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	// The origin holds the working tree, so that uncommitted changes are tested too.
	dir := testenv.OpenDir(t)
	commit := shell(t, dir, `
		unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
		git init -q --bare origin.git
		origin=(git -C "$1" --git-dir="$PWD/origin.git" --work-tree="$1" -c user.name=test -c user.email=test@example.invalid)
		"${origin[@]}" add -A
		"${origin[@]}" commit -qm snapshot
		git clone -q "file://$PWD/origin.git" clone
		git -C clone rev-parse HEAD`, checkout)

	shell(t, dir, `
		umask 022
		top=$PWD
		cd clone
		GOBIN=$top/from-clone/bin go install -buildvcs=true ./cmd/ringtoll
		go run ./packaging -o "$top/dist" -arch "$1" -trimpath=false
		cd "$top"
		rm -rf clone
		(cd dist && sha256sum --quiet -c SHA256SUMS)
		dpkg-deb -R dist/*.deb from-deb
		(cd from-deb && md5sum --quiet -c DEBIAN/md5sums)
		tar -tf dist/*.oci.tar index.json
		mkdir from-tarball
		tar -xzf dist/*.tar.gz -C from-tarball --strip-components=1`, runtime.GOARCH)

	for _, prefix := range []string{"from-clone", "from-deb/usr", "from-tarball"} {
		t.Run(prefix, func(t *testing.T) { checkBinary(t, filepath.Join(dir, prefix, "bin/ringtoll"), commit) })
	}
	if got := shell(t, dir, `dpkg-deb -f dist/*.deb Package Architecture`); got != "Package: ringtoll\nArchitecture: "+runtime.GOARCH {
		t.Errorf("the .deb says %q", got)
	}
	for prefix, zsh := range map[string]string{"from-deb/usr": zshDebian, "from-tarball": zshUpstream} {
		shell(t, filepath.Join(dir, prefix), `
			zgrep -q ringtoll.-profile share/man/man1/ringtoll.1.gz
			zgrep -q backend share/man/man1/ringtoll-profile.1.gz
			grep -q '^#compdef ringtoll' "$1"
			grep -q 'complete -c ringtoll' share/fish/vendor_completions.d/ringtoll.fish
			grep -q ExecStart lib/systemd/system/ringtoll-export@.service
			grep -q Apache share/doc/ringtoll/copyright
			source share/bash-completion/completions/ringtoll
			complete -p ringtoll`, zsh)
	}
}

func checkBinary(t *testing.T, path, commit string) {
	binary, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	dir := testenv.OpenDir(t)
	ringtoll := func(args ...string) string {
		cmd := exec.Command(path, args...)
		cmd.Dir = dir
		result := testenv.Run(t, testenv.AsUser(cmd))
		if result.Status != 0 {
			t.Fatalf("%q: status %d\n%s", args, result.Status, result.Stderr)
		}
		return result.Stdout
	}
	if got := ringtoll("version"); !strings.Contains(got, "\ncommit "+commit+"\n") {
		t.Errorf("the version is %q, want commit %s", got, commit)
	}

	ringtoll("profile", "-o", "saved", "--", testenv.C(t, "testdata/calls.c"))
	var report struct {
		Sites []struct {
			Name, Function string
			Count          int
		}
	}
	if err := json.Unmarshal([]byte(ringtoll("report", "--format", "json", "saved")), &report); err != nil {
		t.Fatal(err)
	}
	for _, site := range report.Sites {
		if site.Name == "getppid" && site.Function == "main" && site.Count == 123 {
			return
		}
	}
	t.Errorf("want 123 getppid from main, got %+v", report.Sites)
}

func TestVersionsSortInOrder(t *testing.T) {
	dpkg, previous := testenv.Program(t, "dpkg", "dpkg"), "0.0.0"
	for i, step := range []struct {
		description string
		dirty       bool
		want        string
	}{
		{"", false, "0.0.0+git19700101000000.0123456"},
		{"v1.0.0-rc.1-0-g0123456", false, "1.0.0~rc.1"},
		{"v1.0.0-0-g0123456", false, "1.0.0"},
		{"v1.0.0-0-g0123456", true, "1.0.0+git19700101000003.0123456.dirty"},
		{"v1.0.0-2-g0123456", false, "1.0.0+git19700101000004.0123456"},
	} {
		got := versionOf(source{commit: "0123456789", date: time.Unix(int64(i), 0).UTC()}, step.description, step.dirty)
		if err := exec.Command(dpkg, "--compare-versions", previous, "lt", got).Run(); got != step.want || err != nil {
			t.Errorf("got %s, want %s, later than %s: %v", got, step.want, previous, err)
		}
		previous = got
	}
}

func TestDebIsReproducible(t *testing.T) {
	build := func() []byte {
		src := source{dir: "..", version: "1", date: time.Unix(0, 0)}
		files, err := sharedFiles(src)
		if err != nil {
			t.Fatal(err)
		}
		deb, err := debian(src, "arm64", under("./usr", files))
		if err != nil {
			t.Fatal(err)
		}
		return deb
	}
	if first, second := build(), build(); !bytes.Equal(first, second) {
		t.Error("two builds differ")
	}
}
