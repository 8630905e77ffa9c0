package seccomp_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

const nginxConfig = `daemon off; pid nginx.pid; error_log error.log; events {}
http {
	access_log access.log;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server { listen unix:socket; return 200 hello; }
}`

// serveNginx runs a command that starts nginx on the desk, asks for a page, perhaps has the log
// rotated, and returns what the command said. In a container nginx has another pid than it writes.
func (d desk) serveNginx(cmd *exec.Cmd, pidFile string, rotate bool) string {
	var said strings.Builder
	cmd.Stdout, cmd.Stderr = &said, &said
	testenv.Start(d, cmd)
	d.contains(d.ask("GET /first HTTP/1.0\r\n\r\n"), "hello")
	var pid int
	testenv.Eventually(d, "the pid is written", func() bool {
		text, _ := os.ReadFile(filepath.Join(d.dir, pidFile))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	if rotate {
		if err := errors.Join(os.Rename(filepath.Join(d.dir, "access.log"), filepath.Join(d.dir, "old.log")), syscall.Kill(pid, syscall.SIGUSR1)); err != nil {
			d.Fatal(err)
		}
		testenv.Eventually(d, "nginx has rotated its log, or failed to", func() bool {
			d.ask("GET /second HTTP/1.0\r\n\r\n")
			log, _ := os.ReadFile(filepath.Join(d.dir, "access.log"))
			return len(log) > 0 || strings.Contains(d.read("error.log"), "failed")
		})
	}
	if err := errors.Join(syscall.Kill(pid, syscall.SIGQUIT), cmd.Wait()); err != nil {
		d.Fatalf("%v\n%s%s", err, &said, d.read("error.log"))
	}
	return said.String()
}

// A profile that was recorded while nginx served breaks its log rotation. The audit names the
// missing call, and once that is added, both run clean under runc.
func TestNginxLogRotationUnderRunc(t *testing.T) {
	testenv.Root(t)
	nginx := []string{testenv.Program(t, "nginx", "nginx"), "-p", "./", "-e", "error.log", "-c", "nginx.conf"}
	newSite := func() desk {
		// As on any but its first start, nginx finds its workers' directory theirs already.
		const nobody = 65534
		site := newDesk(t, map[string]string{"nginx.conf": nginxConfig})
		if temp := filepath.Join(site.dir, "temp"); errors.Join(os.Mkdir(temp, 0o700), os.Chown(temp, nobody, nobody)) != nil {
			t.Fatal("cannot prepare", temp)
		}
		return site
	}
	home := newDesk(t, nil)
	path := func(name string) string { return filepath.Join(home.dir, name) }
	onHost := func(rotate bool, words ...string) string {
		site := newSite()
		return site.serveNginx(site.command(slices.Concat(words, []string{"--"}, nginx)...), "nginx.pid", rotate)
	}
	underRunc := func(rotate bool) (errorLog string) {
		site := newSite()
		site.serveNginx(site.containerWith(nginxCapabilities, []byte(home.read("nginx.json")), true, nginx...), "pid", rotate)
		return site.read("error.log")
	}
	gen := func(words ...string) {
		if result := testenv.Run(t, home.command(append([]string{"seccomp", "gen", "-o", "nginx.json"}, words...)...)); result.Status != 0 {
			t.Fatalf("%+v", result)
		}
	}

	// ptrace's recordings are complete however busy the machine is.
	onHost(false, "profile", "--backend", "ptrace", "-o", path("serving.profile"))
	gen("serving.profile")
	home.contains(underRunc(true), "Function not implemented")

	audit := onHost(true, "seccomp", "exec", "--audit", path("nginx.json"))
	if !regexp.MustCompile(`would have denied \d+ calls?:\n(?s:.*)  f?chown(at)? +\d+ calls? +ERRNO\(ENOSYS\) +from `).MatchString(audit) {
		t.Fatalf("the audit says:\n%s", audit)
	}
	onHost(true, "profile", "--backend", "ptrace", "-o", path("rotation.profile"))
	gen("--add-to", "nginx.json", "rotation.profile")

	for _, rotate := range []bool{false, true} {
		if log := underRunc(rotate); log != "" {
			t.Errorf("with rotation %t, nginx logged:\n%s", rotate, log)
		}
	}
	home.contains(onHost(true, "seccomp", "exec", "--audit", path("nginx.json")), "would have denied no")
}

var nginxCapabilities = []string{"CAP_CHOWN", "CAP_SETUID", "CAP_SETGID", "CAP_KILL", "CAP_DAC_OVERRIDE", "CAP_FOWNER"}
