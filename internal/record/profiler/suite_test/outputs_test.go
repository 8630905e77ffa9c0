package suite_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// shell runs a script in a directory and a mount namespace of its own. $RT is ringtoll, and $BACKEND its flag.
func (r rig) shell(script string, args ...string) testenv.Result {
	r.Helper()
	testenv.HostOnly(r, "needs util-linux")
	testenv.Root(r)
	cmd := exec.Command("bash", append([]string{"-c", script, "bash"}, args...)...)
	cmd.Dir = testenv.OpenDir(r)
	cmd.Env = append(os.Environ(), "RT="+testenv.Ringtoll(r), "BACKEND=--backend="+r.backend, "TMPDIR="+cmd.Dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return testenv.Run(r, cmd)
}

func (r rig) expectShell(cases map[string][2]string) {
	for name, c := range cases {
		r.each(name, func(r rig) {
			if result := r.shell(c[0]); strings.Join(strings.Fields(result.Stdout), " ") != c[1] {
				r.Errorf("got %q, want %q\n%s", result.Stdout, c[1], result.Stderr)
			}
		})
	}
}

func TestNoOutputCostsAnInputOrARecording(t *testing.T) {
	const small = "mkdir m; mount -t tmpfs -o size=64k tmpfs m; "
	on(t, func(r rig) {
		r.expectShell(map[string][2]string{
			"the program":          {`cp /bin/true p; $RT profile $BACKEND -o p -- ./p; echo $?; cmp p /bin/true`, "125"},
			"an argument":          {`echo kept >f; $RT trace $BACKEND -o f -- cat f; echo $?; cat f`, "125 kept"},
			"the budget":           {`echo 'rules: [{max: {syscalls: 999}}]' >b; $RT check $BACKEND --budget b -o b -- true; echo $?; grep -c rules b`, "125 1"},
			"a full disk":          {small + `echo old >m/p; cat /dev/zero >m/z; $RT profile $BACKEND -o m/p -- echo ran; echo $?; cat m/p`, "125 old"},
			"a disk that fills":    {small + `$RT profile $BACKEND -o m/p -- sh -c 'cat /dev/zero >m/z; true' 2>e; echo $?; $RT report $(grep -o '[^ ]*/ringtoll-[0-9]*[0-9]' e) | grep -c ^Syscalls`, "125 1"},
			"a mounted file":       {`touch a b; mount --bind a b; $RT profile $BACKEND -o b -- true; $RT report a >/dev/null; echo $?`, "0"},
			"owner and link":       {`touch f; chown 12 f; chmod 600 f; ln -s f l; ln -s new d; for o in l d; do $RT profile $BACKEND -o $o -- true; done; stat -c %u:%a f; readlink l d; test -s new && echo ok`, "12:600 f new ok"},
			"a private trace":      {`SUDO_UID=12 SUDO_GID=34 $RT trace $BACKEND -o f -- true; stat -c %u:%g:%a f`, "12:34:600"},
			"an unread FIFO":       {`mkfifo f; $RT profile $BACKEND -o f -- touch ran 2>e & until [ -e ran ]; do sleep .01; done; kill $!; wait $!; echo $?; grep -c 'saved as' e`, "125 1"},
			"a closed pipe":        {`$RT top $BACKEND -i 100ms -o p -- sh -c 'sleep .5; echo alive >f' 2>&1 | head -1 >/dev/null; cat f; test -s p && echo saved`, "alive saved"},
			"a trace's disk":       {small + `$RT trace $BACKEND -o m/t -- sh -c 'dd if=/dev/zero of=/dev/null bs=1 count=2000; sleep .3; echo alive'; echo $?`, "alive 125"},
			"Ctrl-backslash":       {`set -m; $RT profile $BACKEND -o p -- sh -c 'touch ran; exec sleep 9' & until [ -e ran ]; do sleep .01; done; ulimit -c 0; kill -QUIT -- -$!; wait $!; test -s p && echo saved`, "saved"},
			"a deaf command":       {`$RT profile $BACKEND -d 300ms -- sh -c 'trap "" TERM; sleep 1' 2>&1 | tr -s '\n ' ' ' | grep -c 'SIGTERM; it is still running'`, "1"},
			"a name that reorders": {`$RT profile $BACKEND --format json -- sh -c 'printf "a\302\233\342\200\256" >/proc/$$/comm' 2>&1 | grep -o -m1 'a.u009b.u202e'`, `a\u009b\u202e`},
		})
	}, profile.BackendPtrace)
}

func TestNothingOfTheTargetsIsHeld(t *testing.T) {
	onBoth(t, func(r rig) {
		const prepare = "mkdir m; mount -t tmpfs -o size=1m tmpfs m; "
		r.expectShell(map[string][2]string{
			"a mount":       {prepare + `cp /bin/sleep m; $RT profile $BACKEND -- sh -c 'm/sleep .05; umount m'; echo $?`, "0"},
			"deleted files": {prepare + `$RT profile $BACKEND -- sh -ec 'for i in $(seq 60); do cp /bin/sleep m; m/sleep .002; rm m/sleep; done'; echo $?`, "0"},
		})
	})
}

func TestPathsOfTheTargetsGetOnlyItsRights(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the fixture generates x86 code")
	}
	onBoth(t, func(r rig) {
		const script = `echo "200000000000 1000 classified" >secret; chmod $2 secret
			$RT profile $BACKEND --stacks --top 50 -- setpriv --reuid 65534 --regid 65534 --clear-groups "$1" link $PWD/secret >map 2>out
			grep -c classified out; rm "$(head -1 map)"`
		equal(r, "mentions of a file that the target can read", r.shell(script, r.c("fleeting"), "644").Stdout != "0\n", true)
		equal(r, "mentions of one that it cannot", r.shell(script, r.c("fleeting"), "600").Stdout, "0\n")
	})
}

func TestShortProcessesAreNamedWhereverTheyRanFrom(t *testing.T) {
	testenv.HostOnly(t, "needs a static libc")
	onBoth(t, func(r rig) {
		testenv.Root(r)
		program := r.c("fleeting", "-static")
		ways := map[string]string{"another root": `mkdir r; cp "$1" r/p; touch -d 2020-01-01 r/p; set -- chroot r /p call`}
		if !r.isEBPF() || loader.KernelHas("bpf_dynptr_from_file") {
			ways["a memfd"] = `set -- "$1" memfd`
			ways["a tmpfs of its own"] = `mkdir r; set -- unshare -m sh -c 'mount -t tmpfs tmpfs r; cp "$0" r/p; exec chroot r /p call' "$1"`
		}
		for name, way := range ways {
			result := r.shell(way+`; $RT profile $BACKEND --format folded -- "$@" 2>&1 | grep -c 'main;briefly'`, program)
			equal(r, "stacks through briefly, from "+name, result.Stdout != "0\n", true)
		}
	})
}

func TestPtraceKeepsTimeoutsAndCtrlZ(t *testing.T) {
	on(t, func(r rig) {
		r.launch(r.c("fleeting"), "timeout")
		const script = `set -m; $RT profile $BACKEND -- "$1" tstp >out & until [ -s out ]; do sleep .01; done
			kill -TSTP -- -$!; until grep -q '^State:.T' /proc/$!/status; do sleep .01; done; cat out; kill -CONT -- -$!; wait -f $!; echo $?`
		equal(r, "what happened", r.shell(script, r.c("fleeting")).Stdout, "ready\nhandled\n0\n")
	}, profile.BackendPtrace)
}
