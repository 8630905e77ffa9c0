package deploy

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"go.yaml.in/yaml/v3"

	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/packaging/image"
)

const manifest = "kubernetes/daemonset.yaml"

// A pod is what of the DaemonSet's decides how its container runs.
type pod struct {
	HostPID    bool `yaml:"hostPID"`
	Containers []struct {
		Args     []string
		Security struct {
			User         uint32 `yaml:"runAsUser"`
			Escalates    bool   `yaml:"allowPrivilegeEscalation"`
			ReadOnly     bool   `yaml:"readOnlyRootFilesystem"`
			Capabilities struct{ Add []string }
		} `yaml:"securityContext"`
		Mounts []struct {
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Host struct{ Path string } `yaml:"hostPath"`
	}
}

func daemonSetPod() pod {
	var document struct {
		Kind string
		Spec struct{ Template struct{ Spec pod } }
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(must(os.ReadFile(manifest)))); document.Kind != "DaemonSet"; {
		check(decoder.Decode(&document))
	}
	return document.Spec.Template.Spec
}

// unpackImage has umoci make a bundle of the image.
func unpackImage(t *testing.T) (bundle string, spec specs.Spec) {
	dir := t.TempDir()
	archive := must(image.Build(must(os.ReadFile(ringtollInside(t))), []byte("terms"), runtime.GOARCH, "1.0+test", time.Now()))
	unpack := exec.Command("sh", "-ec", `mkdir layout; tar -xC layout; "$0" unpack --image layout:1.0-test bundle`, testenv.Program(t, "umoci", "umoci"))
	unpack.Dir, unpack.Stdin = dir, bytes.NewReader(archive)
	if result := testenv.Run(t, unpack); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	bundle = filepath.Join(dir, "bundle")
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(bundle, "config.json"))), &spec))
	return bundle, spec
}

// asPod changes a spec as a runtime would for the DaemonSet, but leaves it on this network's loopback.
func asPod(spec *specs.Spec) {
	pod := daemonSetPod()
	container := pod.Containers[0]
	var capabilities []string
	for _, name := range container.Security.Capabilities.Add {
		capabilities = append(capabilities, "CAP_"+name)
	}
	spec.Process.Args = slices.Concat(spec.Process.Args, container.Args, []string{"--listen", "127.0.0.1:0"})
	spec.Process.Terminal, spec.Process.User.UID, spec.Process.NoNewPrivileges = false, container.Security.User, !container.Security.Escalates
	spec.Process.Capabilities = &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities}
	spec.Root.Readonly = container.Security.ReadOnly
	spec.Linux.Namespaces = []specs.LinuxNamespace{{Type: "mount"}, {Type: "ipc"}, {Type: "uts"}, {Type: "cgroup"}}
	if !pod.HostPID {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: "pid"})
	}
	spec.Linux.Seccomp = must(seccomp.GetDefaultProfile(spec))
	for i, mount := range container.Mounts {
		spec.Mounts = slices.DeleteFunc(spec.Mounts, func(m specs.Mount) bool { return m.Destination == mount.Path })
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: mount.Path, Source: pod.Volumes[i].Host.Path, Options: []string{"rbind", "ro"}})
	}
}

// runc returns the command that runs a bundle from within it, as a runtime's shim does.
func runc(t *testing.T, bundle string, spec *specs.Spec) *exec.Cmd {
	random := make([]byte, 32)
	must(rand.Read(random))
	program, id, state := testenv.Program(t, "runc", "runc"), hex.EncodeToString(random), t.TempDir()
	spec.Linux.CgroupsPath = "ringtoll-test-" + id
	check(os.WriteFile(filepath.Join(bundle, "config.json"), must(json.Marshal(spec)), 0o600))
	t.Cleanup(func() {
		// Letting go of its hooks can take ringtoll longer than runc waits to remove a cgroup.
		_ = exec.Command(program, "--root", state, "kill", id, "KILL").Run()
		testenv.Eventually(t, "the container is empty", func() bool {
			pids, _ := exec.Command(program, "--root", state, "ps", "--format", "json", id).Output()
			return !bytes.ContainsAny(pids, "123456789")
		})
		_ = exec.Command(program, "--root", state, "delete", "--force", id).Run()
	})
	cmd := exec.Command(program, "--root", state, "run", id)
	cmd.Dir = bundle
	return cmd
}

// workerInAPod runs as another user than root, from a file that only this user may read.
func workerInAPod(t *testing.T) worker {
	const user = 1234
	bundle := t.TempDir()
	program := filepath.Join(bundle, "rootfs", "worker")
	check(os.Mkdir(filepath.Dir(program), 0o755))
	check(os.WriteFile(program, must(os.ReadFile(workerProgram(t))), 0o700))
	check(os.Chown(program, user, user))
	return startWorker(t, runc(t, bundle, &specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: "rootfs"},
		Process: &specs.Process{Args: []string{"/worker"}, Cwd: "/", User: specs.User{UID: user, GID: user}},
		Mounts:  []specs.Mount{{Destination: "/proc", Type: "proc", Source: "proc"}, {Destination: "/dev", Type: "tmpfs", Source: "tmpfs"}},
		Linux:   &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "mount"}, {Type: "network"}}},
		Annotations: map[string]string{
			"io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.sandbox-name": "cart-0", "io.kubernetes.cri.container-name": "web",
		},
	}))
}

func TestImageWithThePrivilegesOfTheDaemonSet(t *testing.T) {
	bundle, spec := unpackImage(t)
	asPod(&spec)
	neighbour := workerInAPod(t)
	address := serve(t, runc(t, bundle, &spec))
	neighbour.call(1000)
	if got := scrape(t, address, "ringtoll_syscalls_total", `"getsid"`); got != 1000 {
		t.Errorf("%v calls", got)
	}
	if got := scrape(t, address, "ringtoll_process_syscalls_total", `process="worker"`, `container="shop/cart-0/web"`); got < 1000 {
		_, metrics := get(address, "/metrics")
		t.Fatalf("%v calls in the pod:\n%s", got, metrics[strings.Index(metrics, "ringtoll_process_syscalls_total"):])
	}
	defer keepCalling(neighbour)()
	p, functions := stacksOf(t, address, "&container=shop/cart-0/web")
	isKernels := func(name string) bool {
		return strings.HasPrefix(name, "do_syscall_64") || strings.HasPrefix(name, "el0_svc")
	}
	if !slices.Contains(functions, "work") || !slices.ContainsFunc(functions, isKernels) || len(p.Comments) > 0 {
		t.Errorf("the pod's functions are %q, with the warnings %q", functions, p.Comments)
	}
}
