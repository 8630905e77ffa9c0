package stream_test

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

var socketName = regexp.MustCompile(`<unix:[^>]*>`)

func withoutSockets(lines []string) []string {
	return strings.Split(socketName.ReplaceAllString(strings.Join(lines, "\n"), ""), "\n")
}

func TestResultsAreDecoded(t *testing.T) {
	onBoth(t, func(r rig) {
		lines := withoutSockets(r.marked("results", "-s", "16"))
		r.expect(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "umask(027)") }), `
socketpair(AF_UNIX, SOCK_STREAM, 0, [3, 4]) = 0
epoll_create1(EPOLL_CLOEXEC) = 5<epoll>
epoll_ctl(5<epoll>, EPOLL_CTL_ADD, 3, {events=EPOLLOUT|EPOLLET, data=42}) = 0
epoll_pwait(5<epoll>, [{events=EPOLLOUT, data=42}], 4, 0, NULL, 8) = 1
epoll_ctl(5<epoll>, EPOLL_CTL_DEL, 3, #) = 0
close(5<epoll>) = 0
sendmsg(3, {iov=[{"ab", 2}, {"cde", 3}], iovlen=2, control=[{SOL_SOCKET, SCM_RIGHTS, [4], length=20}], controllen=24}, 0) = 5
pselect6(5, [3 4] => [4], NULL, NULL, {2 s}, NULL) = 1
ioctl(4, FIONREAD, [5]) = 0
recvmsg(4, {iov=[{"a", 1}, {"bcde", 100}], iovlen=2, control=[{SOL_SOCKET, SCM_RIGHTS, [5], length=20}], controllen=24}, 0) = 5
sendmmsg(3, [{iov=[{"one", 3}], iovlen=1, length=3}, {length=4}], 2, 0) = 2
setsockopt(3, SOL_SOCKET, SO_RCVTIMEO, {1.5 s}, 16) = 0
openat(AT_FDCWD, "lock", O_RDWR|O_CREAT, 0600) = 6<DIR/lock>
fcntl(6<DIR/lock>, F_SETLK, {type=F_WRLCK, whence=SEEK_SET, start=10, len=20}) = 0
fcntl(6<DIR/lock>, F_GETLK, {type=F_UNLCK, whence=SEEK_SET, start=10, len=20}) = 0
fcntl(6<DIR/lock>, F_DUPFD_CLOEXEC, 20) = 20<DIR/lock>
fcntl(20<DIR/lock>, F_GETFD) = 1 (FD_CLOEXEC)
utimensat(6<DIR/lock>, NULL, [{5.25 s}, UTIME_OMIT], 0) = 0
newfstatat(6, "/dev/null", {mode=S_IFCHR|0666, rdev=1:3, size=0}, 0) = 0
umask(077) = 027
setitimer(ITIMER_VIRTUAL, {interval={0 s}, value={90 s}}, {interval={0 s}, value={0 s}}) = 0
prctl(PR_GET_NAME, "traced") = 0
futex(#, FUTEX_WAIT|FUTEX_PRIVATE_FLAG, 9, {3 s}) = -1 EAGAIN (resource temporarily unavailable)
futex(#, FUTEX_WAKE|FUTEX_PRIVATE_FLAG, 1) = 0
mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE|MAP_ANONYMOUS, 6, 0) = #
nanosleep({0.000001 s}, #) = 0`)

		events, seenByFixture := r.trace("machine")
		if strings.Count(seenByFixture, "\n") != 4 {
			r.Fatalf("the fixture printed %q", seenByFixture)
		}
		for want := range strings.Lines(seenByFixture) {
			if !strings.Contains(events, strings.TrimSpace(want)) {
				r.Errorf("%q is not in:\n%s", want, events)
			}
		}
	})
}

func TestOnlyWhatTheKernelWroteIsShown(t *testing.T) {
	onBoth(t, func(r rig) {
		r.expect(withoutSockets(r.marked("cramped", "-s", "64"))[3:], `
getsockname(3, {AF_UNIX "a."}, [4 => 9]) = 0
getpeername(3, #, [0 => 9]) = 0
getsockopt(3, SOL_SOCKET, SO_PEERCRED, #, [2]) = 0
write(3, "0123456789", 10) = 10
recvfrom(3, "0123", 4, MSG_PEEK|MSG_TRUNC, {AF_UNIX "a"}, [3 => 9]) = 10
recvmsg(3, {name={AF_UNIX "a.s"}, namelen=5 => 9, iov=[{"012", 3}], iovlen=1, flags=MSG_TRUNC}, MSG_TRUNC) = 10
wait4(-1, #, WNOHANG, #) = -1 ECHILD (no child processes)`)
	})
}

func TestEachThreadHasItsOwnDescriptors(t *testing.T) {
	onBoth(t, func(r rig) {
		var got []string
		for _, e := range r.events("tables", "-e", "fsync") {
			got = append(got, e.Args[0])
		}
		r.expect(got, "3</dev/null>\n3</dev/zero>\n3</dev/null>")
	})
}

func TestCallsOfA32BitProgram(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the fixture is for i386")
	}
	onBoth(t, func(r rig) {
		testenv.HostOnly(r, "a guest's kernel need not run 32-bit programs")
		program := testenv.C(r, "testdata/pairs32.c", "-m32", "-static", "-nostdlib", "-fno-stack-protector")
		result := testenv.Run(r, r.ringtoll("-s", "8", "-qq", "-e", "!execve,memfd_create,exit", "--", program))
		calls := regexp.MustCompile(`(?m)^\S+ \S+ |<[^>]*>| <[^>]*>$`).ReplaceAllString(result.Stderr, "")
		r.expect(strings.Split(strings.TrimSpace(calls), "\n"), `
writev@i386(3, [{"ab", 2}, {"c", 1}], 2) = 3
ftruncate64@i386(3, 4294967303) = 0
pread64@i386(3, "", 1, 4294967303) = 0
_llseek@i386(3, 4294967303, [4294967303], SEEK_SET) = 0
fstat64@i386(3, {mode=S_IFREG|0777, size=4294967303}) = 0
nanosleep@i386({0.000001 s}, NULL) = 0`)
	})
}

func TestSignalsAndExitsAreShownByDefault(t *testing.T) {
	onBoth(t, func(r rig) {
		events, parent := r.trace("deaths", "-e", "none")
		events = regexp.MustCompile(`/\d+\] `).ReplaceAllString(events, "] ") // any thread can take a signal
		r.expect(strings.Split(strings.TrimSpace(frame.ReplaceAllString(events, "")), "\n"), `
--- SIGSEGV: bad access: address not mapped {SEGV_MAPERR, address=0x10} ---
+++ killed by SIGSEGV +++
--- SIGTERM {SI_USER, `+parent+`} ---
+++ killed by SIGTERM +++
+++ exited with 7 +++`)

		all := slices.DeleteFunc(r.events("deaths"), func(e event) bool { return e.Kind == "syscall" })
		if names(all) != "SIGSEGV killed SIGTERM killed exited" || all[0].Address != "0x10" || all[2].SenderPID != all[4].PID ||
			all[3].Signal != "SIGTERM" || all[4].Status != fixtureStatus {
			r.Errorf("got %+v", all)
		}
	})
}
