package seccomp_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// container returns runc's command for a container that sees the host's programs, and the desk as its directory.
func (d desk) container(profileJSON []byte, noNewPrivileges bool, argv ...string) *exec.Cmd {
	return d.containerWith(nil, profileJSON, noNewPrivileges, argv...)
}

func (d desk) containerWith(caps []string, profileJSON []byte, noNewPrivileges bool, argv ...string) *exec.Cmd {
	runc, bundle := testenv.Program(d, "runc", "runc"), d.TempDir()
	spec := specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: "root"},
		Process: &specs.Process{Args: argv, Cwd: "/desk", NoNewPrivileges: noNewPrivileges, Capabilities: &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps}},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
			{Destination: "/desk", Source: d.dir, Options: []string{"bind"}},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "mount"}, {Type: "network"}}},
	}
	for _, dir := range []string{"/usr", "/lib", "/lib64", "/etc", filepath.Dir(argv[0])} {
		if _, err := os.Stat(dir); err == nil {
			spec.Mounts = append(spec.Mounts, specs.Mount{Destination: dir, Source: dir, Options: []string{"bind", "ro"}})
		}
	}
	err := json.Unmarshal(profileJSON, &spec.Linux.Seccomp)
	config, _ := json.Marshal(spec)
	err = errors.Join(err, os.Mkdir(filepath.Join(bundle, "root"), 0o755), os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600))
	if err != nil {
		d.Fatal(err)
	}
	state, id := filepath.Join(bundle, "state"), fmt.Sprintf("ringtoll-test-%x", rand.Uint64())
	d.Cleanup(func() { _ = exec.Command(runc, "--root", state, "delete", "--force", id).Run() })
	return exec.Command(runc, "--root", state, "run", "--no-new-keyring", "--pid-file", filepath.Join(d.dir, "pid"), "--bundle", bundle, id)
}

// ask sends a request to the server on the desk's socket, once it listens, and returns all of the answer.
func (d desk) ask(request string) string {
	var conn net.Conn
	testenv.Eventually(d, "the server listens", func() bool {
		var err error
		conn, err = net.Dial("unix", filepath.Join(d.dir, "socket"))
		return err == nil
	})
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, request)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (d desk) contains(got, want string) {
	d.Helper()
	if !strings.Contains(got, want) {
		d.Errorf("got %q, want %q", got, want)
	}
}

// A session uses a running server and stops it. When confined, it also asks for what was not recorded.
type session func(d desk, confined bool)

func underRunc(t *testing.T, use session, argv ...string) {
	testenv.Root(t)
	run := func(d desk, cmd *exec.Cmd, confined bool) {
		var output strings.Builder
		cmd.Stdout, cmd.Stderr = &output, &output
		testenv.Start(d, cmd)
		use(d, confined)
		if err := cmd.Wait(); err != nil || d.Failed() {
			d.Fatalf("%v\n%s", err, &output)
		}
	}
	// On a busy machine the kernel can skip an eBPF hook, and gen rightly refuses that recording.
	var recorder desk
	for _, backend := range []string{"auto", "ptrace"} {
		recorder = newDesk(t, nil)
		run(recorder, recorder.command(append([]string{"profile", "--backend", backend, "-o", "app.profile", "--"}, argv...)...), false)
		if saved, err := profile.Load(filepath.Join(recorder.dir, "app.profile")); err == nil && saved.Complete {
			break
		}
	}
	recorder.write("docker.json", string(seccomptest.Docker()))
	for _, c := range []struct {
		flags           string
		noNewPrivileges bool
	}{{"", false}, {"", true}, {"--no-new-privs", true}, {"--base docker.json", false}} {
		generated := testenv.Run(t, recorder.command(strings.Fields("seccomp gen app.profile "+c.flags)...))
		if generated.Status != 0 {
			t.Fatalf("%+v", generated)
		}
		t.Logf("gen %s, with no_new_privs %v", c.flags, c.noNewPrivileges)
		d := newDesk(t, nil)
		run(d, d.container([]byte(generated.Stdout), c.noNewPrivileges, argv...), true)
	}
}

func TestBusyboxUnderRunc(t *testing.T) {
	// /desk exists only in the container, so the recording has no mkdir.
	const script = `echo hello >index.html
		printf 'GET / HTTP/1.0\r\n\r\n' | $0 httpd -i >answer &
		wait
		if [ $PWD = /desk ]; then $0 mkdir made 2>>answer; fi
		$0 mv answer done`
	busybox := testenv.Program(t, "busybox", "busybox-static")
	underRunc(t, func(d desk, confined bool) {
		var answer []byte
		testenv.Eventually(d, "the script ends", func() bool {
			answer, _ = os.ReadFile(filepath.Join(d.dir, "done"))
			return answer != nil
		})
		d.contains(string(answer), "\r\n\r\nhello")
		if confined {
			d.contains(string(answer), "Function not implemented")
		}
	}, busybox, "sh", "-c", script, busybox)
}

func TestRedisUnderRunc(t *testing.T) {
	underRunc(t, func(d desk, confined bool) {
		d.contains(d.ask("SET key hello\r\nGET key\r\nQUIT\r\n"), "hello")
		if confined { // saving needs fsync and rename
			d.contains(d.ask("SAVE\r\nQUIT\r\n"), "-ERR")
		}
		d.ask("SHUTDOWN NOSAVE\r\n")
	}, testenv.Program(t, "redis-server", "redis-server"), "--port", "0", "--unixsocket", "socket", "--save", "")
}

func TestGoServerUnderRunc(t *testing.T) {
	underRunc(t, func(d desk, confined bool) {
		d.contains(d.ask("GET /hello HTTP/1.0\r\n\r\n"), "\r\n\r\nhello")
		if confined {
			d.contains(d.ask("GET /mkdir HTTP/1.0\r\n\r\n"), "function not implemented")
		}
		d.ask("GET /quit HTTP/1.0\r\n\r\n")
	}, testenv.Go(t, "./testdata/server"))
}

// The filter is read back from the kernel, so this holds runc's ENOSYS preamble to account too.
func TestMeansWhatRuncLoads(t *testing.T) {
	testenv.Root(t)
	busybox := testenv.Program(t, "busybox", "busybox-static")
	peer, err := seccomptest.BuildLibseccomp(t.TempDir())
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	host := installedRunc(t)
	docker := seccomptest.Policy(t, string(seccomptest.Docker()), host)
	// An old profile names no call beyond i386's System V calls, which libseccomp has no numbers for.
	isNew := func(name policy.Name) bool {
		nr, _ := abi.Number(abi.I386, name.Text)
		return nr > 402 || nr > 384 && nr < 393
	}
	for _, c := range []struct {
		abis int
		old  bool
	}{{0, false}, {1, false}, {len(docker.ABIs), false}, {len(docker.ABIs), true}} {
		file := &policy.File{Default: docker.Default}
		for _, a := range docker.ABIs[:c.abis] {
			file.Architectures = append(file.Architectures, policy.ArchName(a))
		}
		for _, entry := range docker.Kept {
			kept := *entry
			if c.old && host.Native == abi.X86_64 && !needs.WaryRunc.In(host.Version) {
				kept.Names = slices.DeleteFunc(slices.Clone(kept.Names), isNew)
			}
			file.Entries = append(file.Entries, kept)
		}
		if err := peer.Forget(file); err != nil {
			t.Fatal(err)
		}

		d := newDesk(t, nil)
		cmd := d.container(file.Encode(), true, busybox, "sh", "-c", "echo ready; read line")
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		testenv.Start(t, cmd)
		if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		var pid int
		testenv.Eventually(t, "runc writes the pid", func() bool {
			text, _ := os.ReadFile(filepath.Join(d.dir, "pid"))
			pid, _ = strconv.Atoi(string(text))
			return pid > 0
		})
		loaded := filterOf(t, pid)
		in.Close()
		_ = cmd.Wait()

		verdict, err := seccomp.Verify(
			&seccomp.Source{Path: "ringtoll", Host: host, Policy: seccomptest.Policy(t, string(file.Encode()), host)},
			&seccomp.Source{Path: "runc", Program: loaded})
		if err != nil {
			t.Fatal(err)
		}
		if !verdict.Equivalent {
			t.Error(file.Architectures, verdict.Text())
		}
	}
}

func installedRunc(t *testing.T) policy.Host {
	said := testenv.Run(t, exec.Command(testenv.Program(t, "runc", "runc"), "--version")).Stdout
	host := policy.ThisHost()
	var err error
	if host.Version, err = policy.ParseVersion(strings.TrimPrefix(said, "runc version ")); err != nil {
		t.Fatal(err)
	}
	return host
}

func TestLintKnowsWhatRuncRefuses(t *testing.T) {
	testenv.Root(t)
	busybox, version := testenv.Program(t, "busybox", "busybox-static"), installedRunc(t).Version.String()
	with := func(field string) string { return `{"defaultAction":"SCMP_ACT_ALLOW",` + field + `}` }
	for profile, want := range map[string]string{
		denying("ERRNO", ""):                              "every version refuses an empty name",
		with(`"architectures":["SCMP_ARCH_SH"]`):          "every version refuses SCMP_ARCH_SH",
		with(`"architectures":["SCMP_ARCH_LOONGARCH64"]`): "runc before 1.4.1 cannot start",
		with(`"flags":["SECCOMP_FILTER_FLAG_LOG"]`):       "runc before 1.2.0 cannot start",
		denying("ERRNO", "openat2", "statx"):              "in versions 1.2.8, 1.3.3 and later",
	} {
		d := newDesk(t, map[string]string{"p.json": profile})
		d.expect(1, want, "lint p.json")
		started := testenv.Run(t, d.container([]byte(profile), true, busybox, "true"))
		d.expect(min(1, started.Status), "", "lint --runtime-version "+version+" p.json")
	}
}

func filterOf(t *testing.T, pid int) filter.Program {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := errors.Join(unix.PtraceSeize(pid), unix.PtraceInterrupt(pid)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.PtraceDetach(pid) }()
	for _, err := unix.Wait4(pid, nil, unix.WALL, nil); errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, nil, unix.WALL, nil)
	}
	program := make(filter.Program, filter.MaxInstructions)
	n, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SECCOMP_GET_FILTER, uintptr(pid), 0, uintptr(unsafe.Pointer(&program[0])), 0, 0)
	if errno != 0 {
		t.Skipf("the kernel does not give the filter back, as under another filter or without checkpoint support: %v", errno)
	}
	return program[:n]
}
