// Package testenv gives tests what they need from the machine: privileges, programs and fixtures.
//
// Where something is missing, a test skips with the reason, or fails when CI=true.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Missing ends a test that this machine cannot run.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Root ends a test that is not run by root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "needs root")
	}
}

// Program returns the path of a program that the named Debian package installs.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	// An ordinary user's PATH lacks the sbin directories.
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name), filepath.Join("/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	HostOnly(t, "needs "+name)
	Missing(t, "needs %s: install the package %s", name, debianPackage)
	return ""
}

// Patience is how long a test waits for something that should take a moment.
const Patience = time.Minute

// Eventually waits until happened returns true.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
