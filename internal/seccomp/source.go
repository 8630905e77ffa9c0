// Package seccomp opens the files that `ringtoll seccomp` works on. Its subpackages do the work:
//
//	filter    classic BPF as the kernel sees it
//	policy    profiles, and what they mean under a runtime
//	meaning   proofs about all calls at once
//	compile   from a policy to a filter
//	workload  the calls in saved recordings
//	needs     the calls that runtimes and libcs depend on
//	sandbox   running under a filter
//	audit     the calls of a running program that a filter denies
//	gen, lint, cost   the commands of those names
package seccomp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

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

// Load is LoadAll for a command that takes one profile.
func Load(path string, host policy.Host) (*Source, error) { return onlyOne(LoadAll(path, host)) }

// LoadAll reads either kind of file, and returns at least one Source. FILE#NAME chooses among the
// SeccompProfiles of a file. Its errors name the file.
func LoadAll(path string, host policy.Host) ([]*Source, error) {
	file, name := SplitPath(path)
	data, err := userfile.File(file, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	sources, err := decodeAll(path, data, host)
	if err != nil || name == "" {
		return sources, err
	}
	for _, source := range sources {
		if source.Policy != nil && source.Policy.Name == name {
			return []*Source{source}, nil
		}
	}
	return nil, fmt.Errorf("%s has no SeccompProfile named %.60q; it has %s", file, name, cmp.Or(namesOf(sources), "none"))
}

// SplitPath splits FILE#NAME, unless a file has that whole name.
func SplitPath(path string) (file, name string) {
	mark := strings.LastIndexByte(path, '#')
	if _, err := os.Lstat(path); mark <= 0 || err == nil {
		return path, ""
	}
	return path[:mark], path[mark+1:]
}

// Decode is Load for a file that has been read.
func Decode(path string, data []byte, host policy.Host) (*Source, error) {
	return onlyOne(decodeAll(path, data, host))
}

func onlyOne(sources []*Source, err error) (*Source, error) {
	if err != nil {
		return nil, err
	}
	if len(sources) > 1 {
		return nil, fmt.Errorf("%s holds several profiles; write %[1]s#NAME to choose one of %s", sources[0].Path, namesOf(sources))
	}
	return sources[0], nil
}

func namesOf(sources []*Source) string {
	var names []string
	for _, source := range sources {
		if source.Policy != nil && source.Policy.Name != "" {
			names = append(names, fmt.Sprintf("%.60q", source.Policy.Name))
		}
	}
	return strings.Join(names, ", ")
}

func decodeAll(path string, data []byte, host policy.Host) ([]*Source, error) {
	program, files, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if files == nil {
		return []*Source{{Path: path, Host: host, Program: program}}, nil
	}
	var sources []*Source
	for _, file := range files {
		resolved, err := file.Resolve(host)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		sources = append(sources, &Source{Path: path, Host: host, Policy: resolved})
	}
	return sources, nil
}

func decode(data []byte) (program filter.Program, files []*policy.File, err error) {
	switch text := userfile.Text(data); {
	case len(bytes.TrimSpace(text)) == 0:
		err = errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		err = errors.New("this is compressed data, not a seccomp profile; a ringtoll recording goes to `seccomp gen` or --profile")
	case bytes.IndexByte(text, 0) >= 0: // every instruction has a zero byte, and no JSON has
		if program, err = filter.Decode(data); err != nil {
			err = fmt.Errorf("not JSON, and not a filter that the kernel would load: %w", err)
		}
	default:
		files, err = policy.ParseAll(data)
	}
	return program, files, err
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
