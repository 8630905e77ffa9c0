package container

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

var app, sandbox = strings.Repeat("a1", 32), strings.Repeat("b2", 32)

func TestID(t *testing.T) {
	for cgroup, want := range map[string]string{
		"/kubepods/burstable/pod1f-2e/" + app:                                  app,
		"/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + app + ".scope": app,
		"/machine.slice/libpod-" + app + ".scope/container":                    app,
		"0::/../../crio-" + app + ".scope":                                     app,
		"kubepods-pod1.slice:cri-containerd:" + app:                            app,
		"/docker/" + app + "/" + sandbox:                                       app,
		"/kubepods.slice/crio-conmon-" + app + ".scope":                        "",
		"/system.slice/redis.service":                                          "",
		"/" + app + "0":                                                        "",
	} {
		if got := ID(cgroup); got != want {
			t.Errorf("%s: got %q, want %q", cgroup, got, want)
		}
	}
}

func config(id, annotations string) string {
	return fmt.Sprintf(`{"process": {"env": ["TOKEN=secret"]}, "annotations": {%s}, "linux": {"cgroupsPath": "/pods/%s"}}`, annotations, id)
}

const (
	ofContainerd = `"io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.sandbox-name": "cart-0", "io.kubernetes.cri.container-name": "web"`
	ofCRIO       = `"io.kubernetes.pod.namespace": "shop", "io.kubernetes.pod.name": "cart-0", "io.kubernetes.container.name": "web"`
	aPipe        = "a pipe"
)

func TestName(t *testing.T) {
	for name, c := range map[string]struct {
		bundles map[string]string // by directory; the shim is in "here", and the container's own first process in "inner"
		want    string
		found   bool
	}{
		"containerd":         {map[string]string{"here": config(sandbox, `"io.kubernetes.cri.sandbox-name": "cart-0"`), app: config(app, ofContainerd)}, "shop/cart-0/web", true},
		"CRI-O":              {map[string]string{"here": config(app, ofCRIO)}, "shop/cart-0/web", true},
		"outside Kubernetes": {map[string]string{"here": config(app, "")}, app[:12], true},
		"another's bundle":   {map[string]string{"here": config(sandbox, ofCRIO)}, app[:12], false},
		"its own claim":      {map[string]string{"inner": config(app, ofCRIO)}, app[:12], false},
		"damaged":            {map[string]string{"here": config(app, ofCRIO)[:70]}, app[:12], false},
		"not a file":         {map[string]string{"here": aPipe}, app[:12], false},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			write := func(path, text string) {
				path = filepath.Join(root, path)
				if check(os.MkdirAll(filepath.Dir(path), 0o755)); text == aPipe {
					check(syscall.Mkfifo(path, 0o600))
				} else {
					check(os.WriteFile(path, []byte(text), 0o600))
				}
			}
			for i, p := range []struct{ cgroup, cwd string }{{"/system.slice/shim.service", "here"}, {"/pods/" + app, "inner"}, {"/pods/" + app, "inner"}} {
				write(fmt.Sprintf("proc/%d/status", i+1), fmt.Sprintf("Name:\tx\nPPid:\t%d\n", i))
				write(fmt.Sprintf("proc/%d/cgroup", i+1), "0::"+p.cgroup+"\n")
				check(os.Symlink(filepath.Join(root, "bundles", p.cwd), fmt.Sprintf("%s/proc/%d/cwd", root, i+1)))
			}
			for dir, text := range c.bundles {
				write("bundles/"+dir+"/config.json", text)
			}
			if got, found := Name(root+"/proc", app, 3); got != c.want || found != c.found {
				t.Errorf("got %q, %t", got, found)
			}
		})
	}
}

func FuzzNames(f *testing.F) {
	f.Add([]byte(config(app, ofCRIO)), "/docker/"+app)
	f.Fuzz(func(t *testing.T, data []byte, cgroup string) {
		if id := ID(cgroup); id != "" && (len(id) != 64 || !strings.Contains(cgroup, id)) {
			t.Errorf("the id of %q is %q", cgroup, id)
		}
		if name, found := nameIn(data, app); len(name) > 3*(longestPodPart+1) || !found && name != "" {
			t.Errorf("got %q, %t", name, found)
		}
	})
}
