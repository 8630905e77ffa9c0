package policy

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"go.yaml.in/yaml/v3"
)

// The security-profiles-operator keeps a profile in a Kubernetes object.
const (
	operatorKind = "SeccompProfile"
	// Older releases of the operator lack v1, and newer ones convert from this.
	operatorVersion = "security-profiles-operator.x-k8s.io/v1beta1"
	// mostProfiles bounds those of one file, each of which may take over the entries of all others.
	mostProfiles = 64
)

// objectsIn returns the SeccompProfiles among documents and lists of Kubernetes objects.
func objectsIn(documents []*value) (objects []*value) {
	for _, document := range documents {
		if items := document.member("items"); items != nil {
			objects = append(objects, objectsIn(items.children)...)
		} else if kind := document.member("kind"); kind != nil && kind.token == operatorKind {
			objects = append(objects, document)
		}
	}
	return objects
}

func parseObjects(objects []*value) ([]*File, error) {
	if len(objects) > mostProfiles {
		return nil, fmt.Errorf("it holds more than %d profiles; split it", mostProfiles)
	}
	var files []*File
	for _, object := range objects {
		var r reader
		file := &File{Name: r.text(object.member("metadata").member("name")), written: object.member("spec")}
		if file.written == nil {
			r.fail(object, `"spec" is missing`)
		}
		if errno := file.written.member("defaultErrnoRet"); errno != nil {
			r.fail(errno, `a SeccompProfile has no "defaultErrnoRet": its default is always EPERM`)
		}
		r.profile(file.written, file, "baseProfileName", "disabled")
		if r.text(file.written.member("baseProfileName")); r.err != nil {
			return nil, r.err
		}
		for i := range file.Entries {
			if file.Entries[i].Action == filter.Errno {
				file.Entries[i].Action = filter.EPERM // the operator drops an errnoRet of 0
			}
		}
		file.Remarks, files = r.remarks, append(files, file)
	}
	return files, addBases(files)
}

// addBases gives each profile the entries of its base, and of that one's base.
func addBases(files []*File) error {
	inherited := make([][]Entry, len(files))
	for i, file := range files {
		for depth, name := 0, file.written.member("baseProfileName"); name != nil && name.token != ""; depth++ {
			base := slices.IndexFunc(files, func(f *File) bool { return f.Name == name.token })
			if base < 0 {
				return fmt.Errorf("%v: the base profile %.60q is not in this file; add it after a line of ---", name.place(), name.token)
			}
			if depth == len(files) {
				return fmt.Errorf("%v: the base profiles form a loop", name.place())
			}
			inherited[i], name = append(inherited[i], files[base].Entries...), files[base].written.member("baseProfileName")
		}
	}
	for i, file := range files {
		file.Entries = append(inherited[i], file.Entries...)
	}
	return nil
}

var objectName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`)

// EncodeObject writes f as a SeccompProfile in YAML, whose default errno can only be EPERM.
func (f *File) EncodeObject(name string) ([]byte, error) {
	if !objectName.MatchString(name) {
		return nil, fmt.Errorf("Kubernetes refuses the name %.60q; use lower-case letters, digits and dashes", name) //nolint:staticcheck // a proper name
	}
	entries, err := yamlEntries(f.Entries)
	if err != nil {
		return nil, err
	}
	var object struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Metadata   struct{ Name string }
		Spec       struct {
			DefaultAction    string   `yaml:"defaultAction"`
			Architectures    []string `yaml:",omitempty"`
			Flags            []string `yaml:",omitempty"`
			ListenerPath     string   `yaml:"listenerPath,omitempty"`
			ListenerMetadata string   `yaml:"listenerMetadata,omitempty"`
			Syscalls         []*yaml.Node
		}
	}
	object.APIVersion, object.Kind, object.Metadata.Name = operatorVersion, operatorKind, name
	spec := &object.Spec
	spec.DefaultAction, _ = spellAction(f.Default)
	spec.Architectures, spec.Flags, spec.ListenerPath, spec.ListenerMetadata, spec.Syscalls = f.Architectures, f.Flags, f.ListenerPath, f.ListenerMetadata, entries
	return encodeYAML(object)
}
