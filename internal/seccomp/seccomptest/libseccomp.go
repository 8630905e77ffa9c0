// Package seccomptest holds what the seccomp tests and the benchmark share: libseccomp as a peer,
// the public profiles, and random policies. The ringtoll binary does not import it.
package seccomptest

import (
	"bytes"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

//go:embed testdata/export.c
var exportSource string

// A Layout is libseccomp's SCMP_FLTATR_CTL_OPTIMIZE.
type Layout int

// libseccomp's layouts.
const (
	Chain Layout = 1
	Tree  Layout = 2
)

// Libseccomp is the path of a program that drives the installed libseccomp.
type Libseccomp string

// BuildLibseccomp builds that program in dir.
func BuildLibseccomp(dir string) (Libseccomp, error) {
	path := filepath.Join(dir, "export")
	if _, err := output(exportSource, "gcc", "-o", path, "-x", "c", "-", "-lseccomp"); err != nil {
		return "", fmt.Errorf("this needs gcc and libseccomp-dev: %w", err)
	}
	return Libseccomp(path), nil
}

// Forget removes from f the names that are newer than this libseccomp, which would skip them.
func (l Libseccomp) Forget(f *policy.File) error {
	args := []string{"known"}
	for _, entry := range f.Entries {
		for _, name := range entry.Names {
			args = append(args, name.Text)
		}
	}
	out, err := output("", string(l), args...)
	known := strings.Fields(string(out))
	for i := range f.Entries {
		f.Entries[i].Names = slices.DeleteFunc(f.Entries[i].Names, func(name policy.Name) bool {
			return !slices.Contains(known, name.Text)
		})
	}
	return err
}

// Compile returns libseccomp's filter for p, as crun loads it: without runc's ENOSYS preamble.
func (l Libseccomp) Compile(p *policy.Policy, layout Layout) (filter.Program, error) {
	args := []string{fmt.Sprint(layout), fmt.Sprint(uint32(p.Default))}
	for _, a := range p.ABIs {
		args = append(args, strings.ToLower(strings.TrimPrefix(policy.ArchName(a), "SCMP_ARCH_")))
	}
	var rules strings.Builder
	for _, entry := range p.Kept {
		groups := [][]policy.Condition{entry.Conditions}
		if entry.RepeatsArgument() {
			groups = slices.Collect(slices.Chunk(entry.Conditions, 1))
		}
		for _, name := range entry.Names {
			for _, group := range groups {
				fmt.Fprintln(&rules, name.Text, uint32(entry.Action), len(group))
				for _, c := range group {
					fmt.Fprintln(&rules, c.Index, c.Op, c.Value, c.ValueTwo)
				}
			}
		}
	}
	out, err := output(rules.String(), string(l), args...)
	if err != nil {
		return nil, err
	}
	return filter.Decode(out)
}

func output(stdin, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(program), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
