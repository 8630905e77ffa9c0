package descriptor

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fdOf(c any) (fd int) {
	_ = must(c.(syscall.Conn).SyscallConn()).Control(func(raw uintptr) { fd = int(raw) })
	return fd
}

func numbered(prefix string, fd int) string {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	return fmt.Sprintf("%s:[%d]", prefix, st.Ino)
}

func expect(t *testing.T, r *Resolver, fd int, want Object) {
	t.Helper()
	if got, ok := r.Lookup(os.Getpid(), fd); !ok || got != want {
		t.Errorf("Lookup = %v, %v; want %v", got, ok, want)
	}
}

func TestLookupNamesEachKind(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	r := NewResolver()
	keep := func(fd int, err error) int {
		t.Cleanup(func() { unix.Close(fd) })
		return must(fd, err)
	}

	expect(t, r, keep(unix.Open(dir+"/a b", unix.O_CREAT, 0o600)), Object{File, dir + "/a b"})
	if err := unix.Mkfifo(dir+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, r, keep(unix.Open(dir+"/fifo", unix.O_RDWR, 0)), Object{Pipe, dir + "/fifo"})
	var ends [2]int
	err := unix.Pipe(ends[:])
	expect(t, r, keep(ends[0], err), Object{Pipe, numbered("pipe", keep(ends[1], err))})
	expect(t, r, keep(unix.Eventfd(0, 0)), Object{Other, "eventfd"})
	expect(t, r, keep(unix.EpollCreate1(0)), Object{Other, "epoll"})
	netlink := keep(unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, 0))
	expect(t, r, netlink, Object{Socket, numbered("netlink", netlink)})

	udp := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer udp.Close()
	expect(t, r, fdOf(udp), Object{UDP, udp.LocalAddr().String()})

	address := fmt.Sprintf("@ringtoll-test-%d", os.Getpid())
	listener := must(net.Listen("unix", address))
	defer listener.Close()
	client := must(net.Dial("unix", address))
	defer client.Close()
	expect(t, r, fdOf(listener), Object{Unix, address})
	expect(t, r, fdOf(client), Object{Unix, address})

	if got, ok := r.Lookup(os.Getpid(), 1<<20); ok {
		t.Errorf("a closed descriptor is %v", got)
	}
}

func TestLookupFollowsASocketAsItConnects(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	defer unix.Close(fd)

	r := NewResolver()
	expect(t, r, fd, Object{TCP, numbered("socket", fd)})
	to := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: listener.Addr().(*net.TCPAddr).Port}
	if err := unix.Connect(fd, to); err != nil {
		t.Fatal(err)
	}
	server := must(listener.Accept())
	defer server.Close()
	expect(t, NewResolver(), fdOf(listener), Object{TCP, listener.Addr().String()})
	expect(t, r, fd, Object{TCP, fmt.Sprintf("%s->%s", server.RemoteAddr(), server.LocalAddr())})
}

func TestCacheIsBounded(t *testing.T) {
	r := NewResolver()
	for inode := range uint64(5 * generationSize) {
		r.remember(inode, nil)
	}
	if n := len(r.recent) + len(r.older); n > 2*generationSize {
		t.Errorf("%d sockets cached", n)
	}
}

func TestEndpoints(t *testing.T) {
	for _, c := range [][3]string{
		{"[::ffff:10.0.0.1]:80", "[::ffff:10.0.0.2]:9", "10.0.0.1:80->10.0.0.2:9"},
		{"[::1]:80", "[::1]:9", "[::1]:80->[::1]:9"},
		{"0.0.0.0:80", "0.0.0.0:0", "0.0.0.0:80"},
		{"", "", "*"},
	} {
		local, _ := netip.ParseAddrPort(c[0])
		remote, _ := netip.ParseAddrPort(c[1])
		if got := Endpoints(TCP, local, remote); got != (Object{TCP, c[2]}) {
			t.Errorf("Endpoints(%s, %s) = %v", c[0], c[1], got)
		}
	}
}

func BenchmarkLookupSocket(b *testing.B) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	r, fd, pid := NewResolver(), fdOf(listener), os.Getpid()
	for b.Loop() {
		r.Lookup(pid, fd)
	}
}
