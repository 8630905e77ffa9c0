package sockets

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// Both sources must tell the same story about a connection with unread bytes.
func TestSourcesAgree(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	fmt.Fprint(client, "hello")

	sources := map[string]func() ([]Socket, error){
		"sock_diag": func() ([]Socket, error) { return listByDiag(os.Getpid(), TCP) },
		"/proc":     func() ([]Socket, error) { return listByProc("/proc/self/net", TCP) },
	}
	unaccepted := func(s Socket) bool {
		return s.Local.String() == listener.Addr().String() && s.Remote.String() == client.LocalAddr().String() &&
			s.State == Established && s.Unread == 5 && s.Inode == 0
	}
	for name, source := range sources {
		for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			list, err := source()
			if slices.ContainsFunc(list, unaccepted) {
				break
			}
			if err != nil || time.Since(start) > time.Minute {
				t.Fatalf("%s lacks the connection: %v", name, err)
			}
		}
	}
}

const (
	inetLine = "0: 0000000000000000FFFF00000100007F:18EB 00000000000000000000000001000000:0FA0 08 00000002:00000010 00:00000000 00000000 0 0 77 1\n"
	unixLine = "0000000000000000: 00000002 00000000 00010000 0001 01   912 /run/a b.sock\n"
)

func TestParseTable(t *testing.T) {
	s := parseTable(TCP, "sl local_address\n"+inetLine)[0]
	if got := fmt.Sprint(s.Local, s.Remote, s.State, s.Unsent, s.Unread, s.Inode); got != "127.0.0.1:6379 [::1]:4000 CLOSE-WAIT 2 16 77" {
		t.Error(got)
	}
	if s := parseTable(Unix, unixLine)[0]; s.State != Listen || s.Inode != 912 || s.Path != "/run/a b.sock" {
		t.Errorf("%+v", s)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(inetLine))
	f.Add([]byte(unixLine))
	f.Add(append(make([]byte, unixReplySize), 8, 0, unixAttrPeer, 0, 1, 0, 0, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, s := range parseTable(TCP, string(data)) {
			if !s.Local.IsValid() || !s.Remote.IsValid() {
				t.Errorf("accepted %+v", s)
			}
		}
		if found := parseTable(Unix, string(data)); len(found) > strings.Count(string(data), "\n")+1 {
			t.Errorf("%d sockets in fewer lines", len(found))
		}
		if s, ok := parseReply(TCP, data); ok && (!s.Local.IsValid() || !s.Remote.IsValid()) {
			t.Errorf("accepted %+v", s)
		}
		if s, ok := parseReply(Unix, data); ok && len(data) < unixReplySize {
			t.Errorf("accepted %+v", s)
		}
	})
}
