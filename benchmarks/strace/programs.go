package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// A program is a shell script, in which $TRACED goes before the command to compare on. It runs in
// a network namespace of its own.
type program struct{ name, script string }

const nginx = `cat >nginx.conf <<END
daemon off; user root; pid $PWD/nginx.pid; error_log $PWD/error.log; events {}
http { access_log $PWD/access.log; sendfile on; server { listen 127.0.0.1:8080; root $PWD; } }
END
echo hello >index.html
`

const (
	startNginx = `nginx -e error.log -c $PWD/nginx.conf & `
	fetch      = `curl -sf --noproxy '*' --retry 20 --retry-connrefused --retry-delay 1 http://localhost:8080/ `
	stopNginx  = `; kill -QUIT $(cat nginx.pid); wait`
)

var programs = []program{
	{"`ls -lR`", `$TRACED ls -lR /usr/include/linux`},
	{"git: commit, log, gc", `git init -q . && cp -r /usr/include/asm-generic . &&
		$TRACED sh -c 'git add . && git -c user.name=a -c user.email=a@b commit -qm one && git log --stat && git gc -q'`},
	{"curl", nginx + startNginx + fetch + `&& $TRACED ` + fetch + stopNginx},
	{"Python: asyncio, threads, a child", `$TRACED /usr/bin/python3 -c '
import asyncio, concurrent.futures, shutil, sqlite3, subprocess
async def main():
    server = await asyncio.start_server(lambda r, w: (w.write(b"hi"), w.close()), "127.0.0.1", 8080)
    reader, _ = await asyncio.open_connection("127.0.0.1", 8080)
    await reader.read()
asyncio.run(main())
with concurrent.futures.ThreadPoolExecutor(2) as pool:
    list(pool.map(subprocess.run, [["true"], ["date"]]))
sqlite3.connect("db").execute("create table t(x)")
shutil.copy2("db", "copy")'`},
	{"nginx: serve, reopen logs, quit", nginx + `$TRACED ` + startNginx + `for i in $(seq 20); do ` + fetch + `; done; kill -USR1 $(cat nginx.pid)` + stopNginx},
	{"redis: serve, BGSAVE, shut down", `$TRACED redis-server --bind 127.0.0.1 --save '' &
		for i in $(seq 100); do redis-cli ping && break; sleep 0.1; done
		redis-benchmark -n 200 -c 4 -t set,get; redis-cli bgsave; sleep 0.5; redis-cli shutdown; wait`},
	{"the tests' fixture", `$TRACED sh -c 'for name in files network process results machine cramped deaths; do ../fixture $name; done; true'`},
}

// observe returns the calls by thread, as strace and as ringtoll saw them.
func (p program) observe(ringtoll, parent string) (theirs, ours map[int][]call, err error) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, nil, err
	}
	theirFile, ourFile := dir+".strace", dir+".json"
	cmd := exec.Command("unshare", "--net", "sh", "-c", "ip link set lo up\n"+p.script)
	// The calls that are left out are strace's own, and most of what happens.
	traced := fmt.Sprintf("%s trace --backend ebpf -s 32 -e !ptrace,process_vm_readv --format json -o %s -- strace -f -s 32 -o %s", ringtoll, ourFile, theirFile)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "TRACED=" + traced}
	if err := output(cmd); err != nil {
		return nil, nil, err
	}
	if theirs, err = readStrace(theirFile); err != nil {
		return nil, nil, err
	}
	ours, err = readRingtoll(ourFile)
	return theirs, ours, err
}

type call struct{ name, args string }

var (
	straceLine = regexp.MustCompile(`^(\d+) +(?:<\.\.\. (\w+) resumed>|(\w+)\()(.*)`)
	// What follows the result, such as the descriptors that poll found ready, counts as an argument.
	straceResult = regexp.MustCompile(`\) += (?:-1 E.*|\? .*|\S+( \(.*\))?)$`)
)

func readStrace(path string) (map[int][]call, error) {
	text, err := os.ReadFile(path)
	calls, begun := map[int][]call{}, map[int]string{}
	for line := range strings.Lines(string(text)) {
		match := straceLine.FindStringSubmatch(line)
		if match == nil {
			continue // a signal or an exit
		}
		tid, _ := strconv.Atoi(match[1])
		if start, unfinished := strings.CutSuffix(match[4], "<unfinished ...>"); unfinished {
			begun[tid] = start
			continue
		}
		calls[tid] = append(calls[tid], call{match[2] + match[3], begun[tid] + straceResult.ReplaceAllString(match[4], "$1")})
		delete(begun, tid)
	}
	return calls, err
}

func readRingtoll(path string) (map[int][]call, error) {
	text, err := os.ReadFile(path)
	calls := map[int][]call{}
	for line := range bytes.Lines(text) {
		var e struct {
			Kind, Name, Meaning string
			TID                 int
			Args                []string
		}
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, err
		}
		if e.Kind == "syscall" {
			calls[e.TID] = append(calls[e.TID], call{e.Name, strings.Join(append(e.Args, e.Meaning), ", ")})
		}
	}
	return calls, err
}
