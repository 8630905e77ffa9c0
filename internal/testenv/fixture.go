package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// A Fixture is a program that a test asks for.
type Fixture struct {
	IsC bool
	// Dir is the test's directory, which Source and Flags may be relative to.
	Dir    string
	Source string
	Flags  []string
}

// Path returns where beneath root the program belongs. It is named after its source, so that its
// threads have that name too.
func (f Fixture) Path(root string) string {
	// An import path means the same from every directory, so packages share its program.
	if strings.HasPrefix(f.Source, "github.com/") {
		f.Dir = ""
	}
	key := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", f.Dir, f.Source, f.Flags)))
	return filepath.Join(root, key, strings.TrimSuffix(filepath.Base(f.Source), filepath.Ext(f.Source)))
}

// Build builds the program for an architecture, at f.Path(root).
func (f Fixture) Build(root, arch string) error {
	out := f.Path(root)
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	cmd := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", out}, f.Flags...), f.Source)...)
	if f.IsC {
		cmd = exec.Command(Compiler(arch), append([]string{"-O2", "-g", "-pthread", "-o", out, f.Source}, f.Flags...)...)
	}
	cmd.Dir = f.Dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s for %s: %w\n%s", f.Source, arch, err, output)
	}
	return nil
}

// Compiler names the C compiler for an architecture.
func Compiler(arch string) string {
	if arch == runtime.GOARCH {
		return "gcc"
	}
	if arch == "arm64" {
		return "aarch64-linux-gnu-gcc"
	}
	return "x86_64-linux-gnu-gcc"
}
