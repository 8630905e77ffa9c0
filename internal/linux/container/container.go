// Package container names containers and pods from files alone, without asking a runtime or Kubernetes.
//
// A container's cgroup holds its id. The process that started it stays outside it, in or beside
// its OCI bundle, where the annotations in config.json give the names.
package container

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// cgroupOfOne matches ID and RUNTIME-ID.scope, as the two cgroup drivers spell a container.
var cgroupOfOne = regexp.MustCompile(`^(?:[\w.:-]*[-:])?([0-9a-f]{64})(?:\.scope)?$`)

// ID returns that of the container which a cgroup belongs to, or "". The outermost one counts,
// because a container can name the cgroups beneath its own as it likes.
func ID(cgroup string) string {
	for part := range strings.SplitSeq(cgroup, "/") {
		// conmon has a cgroup named after the container that it watches from outside.
		if match := cgroupOfOne.FindStringSubmatch(part); match != nil && !strings.Contains(part, "conmon-") {
			return match[1]
		}
	}
	return ""
}

const (
	shortID        = 12
	mostAncestors  = 64
	largestConfig  = 4 << 20
	longestPodPart = 253
)

// Name returns "NAMESPACE/POD/CONTAINER" for the container that pid is in, given where /proc is.
// Outside Kubernetes, that is the start of its id. So it is if no bundle can be read, and then
// found is false.
func Name(proc, id string, pid int) (name string, found bool) {
	short := id[:min(len(id), shortID)]
	for range mostAncestors {
		if pid = parentOf(proc, pid); pid == 0 {
			break
		}
		dir := proc + "/" + strconv.Itoa(pid)
		if mayBeInside(dir, id) {
			continue
		}
		// One shim of containerd's serves a whole pod, from the bundle of its sandbox.
		for _, bundle := range []string{dir + "/cwd", dir + "/cwd/../" + id} {
			if name, found := nameIn(readConfig(bundle+"/config.json"), id); found {
				return cmp.Or(name, short), true
			}
		}
		break
	}
	return short, false
}

func parentOf(proc string, pid int) int {
	status, _ := os.ReadFile(proc + "/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	rest, _, _ = strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(strings.TrimSpace(rest))
	return parent
}

// mayBeInside keeps a container from choosing its own name, with a config.json of its own.
func mayBeInside(dir, id string) bool {
	memberships, err := os.ReadFile(dir + "/cgroup")
	return err != nil || slices.ContainsFunc(strings.Split(string(memberships), "\n"), func(line string) bool { return ID(line) == id })
}

// readConfig waits for nothing, whatever kind of file is there.
func readConfig(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, largestConfig))
	return data
}

// nameIn reports whether config is that container's. The file also holds the container's
// environment, so nothing but the names is taken from it.
func nameIn(config []byte, id string) (name string, found bool) {
	var spec struct {
		Annotations map[string]string `json:"annotations"`
		Linux       struct {
			CgroupsPath string `json:"cgroupsPath"`
		} `json:"linux"`
	}
	if json.Unmarshal(config, &spec) != nil || ID(spec.Linux.CgroupsPath) != id {
		return "", false
	}
	var parts []string
	for _, keys := range [][2]string{ // containerd's and CRI-O's
		{"io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"},
		{"io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"},
		{"io.kubernetes.cri.container-name", "io.kubernetes.container.name"},
	} {
		if part := cmp.Or(spec.Annotations[keys[0]], spec.Annotations[keys[1]]); part != "" {
			parts = append(parts, part[:min(len(part), longestPodPart)])
		}
	}
	return strings.Join(parts, "/"), true
}
