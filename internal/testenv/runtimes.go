package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// RuntimesVariable, when it is "all", makes tests run on every supported version of a runtime.
const RuntimesVariable = "RINGTOLL_TEST_RUNTIMES"

// A Runtime is an interpreter or a virtual machine whose frames ringtoll reads.
type Runtime struct {
	Name string
	// Versions are those that .ci/fetch-runtimes installs, the newest first.
	Versions                     []string
	debianProgram, debianPackage string
}

// The runtimes.
var (
	Python = Runtime{"python", []string{"3.15", "3.14", "3.13", "3.12", "3.11", "3.10"}, "/usr/bin/python3", "python3"}
	Java   = Runtime{"java", []string{"25", "21", "17"}, "/usr/bin/java", "openjdk-17-jdk-headless"}
	Node   = Runtime{"node", []string{"24", "22", "20"}, "/usr/bin/node", "nodejs"}
)

// DebianVersion is the Version of the Installation that Debian's package makes.
const DebianVersion = "debian"

// An Installation is one version of a Runtime on this machine.
type Installation struct {
	Version string
	// Prefix is the directory that holds bin and lib.
	Prefix  string
	Program string
}

// AllRuntimes reports whether the tests were asked to run on every version.
func AllRuntimes() bool { return os.Getenv(RuntimesVariable) == "all" }

// Debian returns Debian's own version.
func (r Runtime) Debian(t testing.TB) Installation {
	t.Helper()
	return Installation{DebianVersion, "/usr", Program(t, r.debianProgram, r.debianPackage)}
}

// Fetched returns a version that .ci/fetch-runtimes has installed.
func (r Runtime) Fetched(t testing.TB, version string) Installation {
	t.Helper()
	program := FetchedProgram(t, r.Name+"-"+version, r.Name)
	return Installation{version, filepath.Dir(filepath.Dir(program)), program}
}

// Each runs a subtest for Debian's version and one for the newest, or with RuntimesVariable, one
// for every version.
func (r Runtime) Each(t *testing.T, test func(*testing.T, Installation)) {
	t.Run(DebianVersion, func(t *testing.T) { test(t, r.Debian(t)) })
	versions := r.Versions
	if !AllRuntimes() {
		versions = versions[:1]
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { test(t, r.Fetched(t, version)) })
	}
}

// FetchedProgram returns the path of a program in one of the directories of .ci/fetch-runtimes.
func FetchedProgram(t testing.TB, directory, name string) string {
	t.Helper()
	HostOnly(t, "needs "+directory)
	cache, err := os.UserCacheDir()
	path := filepath.Join(cache, "ringtoll", "runtimes", directory, "bin", name)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		Missing(t, "needs %s: run .ci/fetch-runtimes, with the argument \"all\" for an older version (%v)", directory, err)
	}
	return path
}
