package seccomptest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	docker "github.com/moby/profiles/seccomp"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// DirVariable names a directory of more profiles for the tests to check.
const DirVariable = "RINGTOLL_SECCOMP_PROFILES"

const podmanPath = "/usr/share/containers/seccomp.json"

// Docker returns Docker's default profile.
func Docker() []byte {
	data, _ := json.MarshalIndent(docker.DefaultProfile(), "", "\t") // plain data cannot fail
	return data
}

// PublicProfiles returns by name Docker's and Podman's defaults, and the JSON files in dir, if one is given.
func PublicProfiles(dir string) (map[string][]byte, error) {
	podman, err := os.ReadFile(podmanPath)
	if err != nil {
		return nil, fmt.Errorf("this needs golang-github-containers-common: %w", err)
	}
	profiles := map[string][]byte{"Docker": Docker(), "Podman": podman}
	if dir == "" {
		return profiles, nil
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no .json files", dir)
	}
	for _, path := range paths {
		if profiles[filepath.Base(path)], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return profiles, nil
}

// Host returns an x86-64 host with a recent kernel, whatever the tests run on.
func Host(runtime policy.Runtime, caps ...string) policy.Host {
	return policy.Host{Runtime: runtime, Native: abi.X86_64, Kernel: 6 << 8, Caps: caps}
}

// Policy parses and resolves a profile that must be valid.
func Policy(t testing.TB, text string, host policy.Host) *policy.Policy {
	t.Helper()
	file, err := policy.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	p, err := file.Resolve(host)
	if err != nil {
		t.Fatal(err)
	}
	return p
}
