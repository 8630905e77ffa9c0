package profile

import (
	"os"
	"testing"
)

func TestPlaceOf(t *testing.T) {
	libc := Frame{Function: "write", Module: "libc.so.6", Origin: OriginRuntime}
	mine := Frame{Function: "add", File: "/app/db.py", Line: 3, Origin: OriginOwn}
	library := func(function, file, module string) Frame {
		return Frame{Function: function, File: file, Module: module, Origin: OriginLibrary}
	}
	for want, callees := range map[string][]Frame{
		"":               {{Function: "emit", File: "/usr/lib/python3.11/logging/__init__.py", Origin: OriginRuntime}, library("f", "", "python3.11")},
		"sqlite3":        {library("libsqlite3.so.0.8.6+0x10", "", "libsqlite3.so.0.8.6")},
		"pq":             {library("PQexec", "", "libpq-e8a033dd.so.5.16")},
		"glib":           {library("g_print", "", "libglib-2.0.so.0.7400.6")},
		"numpy":          {{Function: "dump", Module: "_umath.cpython-312.so", Library: "numpy", Origin: OriginLibrary}},
		"requests":       {library("send", "/v/site-packages/urllib3/pool.py", ""), library("get", "/v/site-packages/requests/api.py", "")},
		"@aws/s3":        {library("put", "/app/node_modules/a/node_modules/@aws/s3/index.js", "")},
		"tokio-util":     {library("poll", "/root/.cargo/registry/src/index-6f17/tokio-util-0.7.1/src/io.rs", "server")},
		"pgx":            {library("github.com/jackc/pgx/v5/pgconn.(*PgConn).Exec", "/go/conn.go", "server")},
		"yaml":           {library("gopkg.in/yaml%2ev3.Marshal", "/go/yaml.go", "server")},
		"org.postgresql": {library("org.postgresql.core.PGStream.flush", "PGStream.java", "")},
	} {
		stack := append(append([]Frame{libc}, callees...), mine, library("serve", "/v/site-packages/flask/app.py", ""))
		if got := PlaceOf(stack); got.Function != "add" || got.Line != 3 || got.Through != want {
			t.Errorf("got %s through %q, want add through %q", got.Function, got.Through, want)
		}
	}
}

func TestAGoStackWithoutOwnCodeIsNamedAboveThePlumbing(t *testing.T) {
	for want, functions := range map[string][]string{
		"net/http.(*conn).serve": {"internal/runtime/syscall/linux.Syscall6", "syscall.write", "net.(*conn).Write", "net/http.(*conn).serve", "runtime.goexit"},
		"runtime.netpoll":        {"internal/runtime/syscall/linux.Syscall6", "runtime.netpoll", "runtime.schedule"},
		"mmap":                   {"mmap", "_dl_start"},
	} {
		var frames []Frame
		for _, function := range functions {
			frames = append(frames, Frame{Function: function, Origin: OriginRuntime})
		}
		if got := PlaceOf(frames).Function; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOwnGlobs(t *testing.T) {
	frame := Frame{Function: "shop::ring", File: "/src/shop/till/ring.cc", Module: "server"}
	for pattern, want := range map[string]bool{
		"shop::*": true, "server": true, "ring.cc": true, "./till/*": true, "shop/": true, "/src/shop/*": true, "/src/": true,
		"ing.cc": false, "/shop/*": false, "hop/": false, "shop": false, "": false,
	} {
		if got := (OwnGlobs{pattern}).Match(frame); got != want {
			t.Errorf("%q matches: %v", pattern, got)
		}
	}
}

func TestChooseOwnInVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.profile")
	if err != nil {
		t.Fatal(err)
	}
	p, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if !p.ChooseOwn(OwnGlobs{"os.(*File).Write"}) {
		t.Fatal("no frame matched")
	}
	if got := p.Sites[0]; got.Function != "os.(*File).Write" || got.Line == 0 {
		t.Errorf("the busiest site is at %s line %d", got.Function, got.Line)
	}
	if p.ChooseOwn(OwnGlobs{"absent"}) {
		t.Error("a frame of the earlier choice still counts")
	}
}
