package main

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

type recorded struct {
	name    string
	samples []compile.Sample
}

// redis runs a server and its load. With -k 0, each request opens a socket.
const redis = `redis-server --port 0 --unixsocket socket --save '' &
	for i in $(seq 600); do redis-cli -s socket ping && break; sleep 0.1; done
	redis-benchmark -s socket -q -t get -n 5000 %s
	status=$?
	kill $!; wait; exit $status`

var scripts = [][2]string{
	{"find", "find /usr/include -type f -size +1k"},
	{"redis", fmt.Sprintf(redis, "")},
	{"short connections", fmt.Sprintf(redis, "-k 0")},
	{"forking shell", "for i in $(seq 500); do (:); done"},
}

func record(dir string) (workloads []recorded, err error) {
	ringtoll, saved := filepath.Join(dir, "ringtoll"), filepath.Join(dir, "saved.profile")
	if out, err := exec.Command("go", "build", "-o", ringtoll, "github.com/ringtoll/ringtoll/cmd/ringtoll").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building ringtoll: %w\n%s", err, out)
	}
	for _, script := range scripts {
		cmd := exec.Command(ringtoll, "profile", "-o", saved, "--", "bash", "-c", script[1])
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("recording %s: %w\n%s", script[0], err, out)
		}
		w, err := workload.Load([]string{saved})
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, recorded{script[0], w.Samples()})
	}
	return workloads, nil
}
