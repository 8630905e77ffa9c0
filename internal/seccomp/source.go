// Package seccomp opens the files that `ringtoll seccomp` works on. Its subpackages do the work:
//
//	filter    classic BPF as the kernel sees it
//	policy    profiles, and what they mean under a runtime
//	meaning   proofs about all calls at once
//	compile   from a policy to a filter
//	workload  the calls in saved recordings
//	needs     the calls that runtimes and libcs depend on
//	sandbox   running under a filter
//	gen, lint, cost   the commands of those names
package seccomp

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/userfile"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// MaxFileBytes is the size of the largest file that Load reads. Docker's default has 14 KiB.
const MaxFileBytes = 1 << 20

// A Source is a profile or a compiled filter. Exactly one of Policy and Program is set.
type Source struct {
	Path    string
	Host    policy.Host
	Policy  *policy.Policy
	Program filter.Program
}

// Load reads either kind of file. Its errors name the file.
func Load(path string, host policy.Host) (*Source, error) {
	data, err := userfile.File(path, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	return Decode(path, data, host)
}

// Decode is Load for a file that has been read.
func Decode(path string, data []byte, host policy.Host) (*Source, error) {
	s := &Source{Path: path, Host: host}
	if err := s.decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *Source) decode(data []byte) (err error) {
	switch text := userfile.Text(data); {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return errors.New("this is compressed data, not a seccomp profile; a ringtoll recording goes to `seccomp gen` or --profile")
	case bytes.IndexByte(text, 0) >= 0: // every instruction has a zero byte, and no JSON has
		if s.Program, err = filter.Decode(data); err != nil {
			return fmt.Errorf("not JSON, and not a filter that the kernel would load: %w", err)
		}
		return nil
	}
	file, err := policy.Parse(data)
	if err != nil {
		return err
	}
	s.Policy, err = file.Resolve(s.Host)
	return err
}

// Meaning returns what s answers to every call.
func (s *Source) Meaning(space *meaning.Space) meaning.Node {
	if s.Policy != nil {
		return space.OfPolicy(s.Policy)
	}
	return space.OfProgram(s.Program)
}

// Filter returns the program that s is, or that it compiles to for a workload.
func (s *Source) Filter(workload []compile.Sample) (filter.Program, error) {
	if s.Policy == nil {
		return s.Program, nil
	}
	program, err := compile.Compile(s.Policy, workload)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	return program, nil
}
