// Package policy reads OCI, Docker, Podman and Kubernetes seccomp profiles, and settles what one means.
//
// A File is a profile as it is written. It has no single meaning: the container engine picks
// entries by capability, architecture and kernel, and the runtime has habits of its own. Resolve
// applies all of these and gives a Policy, which answers every call.
package policy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/base/userfile"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// A File is a profile as it is written.
type File struct {
	// Name is that of a SeccompProfile, and otherwise empty.
	Name         string
	Default      filter.Action
	DefaultPlace Place
	// Architectures is OCI's list, and ArchMap Docker's list for each native one. A file has at most one.
	Architectures []string
	ArchMap       map[string][]string
	// Flags is nil when the key is absent, which the runtimes take as FlagSpecAllow.
	Flags            []string
	ListenerPath     string
	ListenerMetadata string
	Entries          []Entry
	// NoNewPrivileges is known only when the profile came inside a container's config.json.
	NoNewPrivileges *bool
	Remarks         []Remark

	// A File that was parsed keeps its text, the documents in that, and its own part of them.
	text    []byte
	roots   []*value
	written *value
}

// A Remark is about something that the runtimes accept, but that may not do what it seems to.
type Remark struct {
	Place
	Text string
}

// An Entry is one element of "syscalls".
type Entry struct {
	Place
	Names              []Name
	Action             filter.Action
	Conditions         []Condition
	Includes, Excludes Selector
	Comment            string
}

// A Name is a syscall's name and where it stands.
type Name struct {
	Place
	Text string
}

// A Selector holds the tests by which Docker and Podman keep or drop an entry.
type Selector struct {
	Caps, Arches []string
	MinKernel    Kernel // zero when absent
}

// Parse is ParseAll for a file with one profile.
func Parse(data []byte) (*File, error) {
	files, err := ParseAll(data)
	if err != nil {
		return nil, err
	}
	if len(files) > 1 {
		return nil, fmt.Errorf("it holds %d profiles", len(files))
	}
	return files[0], nil
}

// ParseAll reads a profile, the one inside a container's config.json, or the SeccompProfiles among
// Kubernetes objects. It returns at least one. Its errors give the place.
func ParseAll(data []byte) (files []*File, err error) {
	text, roots := userfile.Text(data), make([]*value, 1)
	if isYAML(text) {
		roots, err = scanYAML(text)
	} else {
		roots[0], err = scan(text)
	}
	if err != nil {
		return nil, err
	}
	switch objects := objectsIn(roots); {
	case len(objects) > 0:
		files, err = parseObjects(objects)
	case isYAML(text) || roots[0].member("apiVersion") != nil:
		err = errors.New("it holds no object with `kind: SeccompProfile`; any other profile has to be JSON")
	default:
		files = make([]*File, 1)
		files[0], err = parseProfile(roots[0])
	}
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		file.text, file.roots = text, roots
	}
	return files, nil
}

func parseProfile(root *value) (*File, error) {
	var (
		r    reader
		file File
	)
	if root.member("ociVersion") != nil {
		flag := root.member("process").member("noNewPrivileges")
		file.NoNewPrivileges = new(flag != nil && flag.token == true)
		if root = root.member("linux").member("seccomp"); root == nil {
			return nil, errors.New("this container configuration has no linux.seccomp")
		}
	}
	r.profile(root, &file)
	if r.err != nil {
		return nil, r.err
	}
	file.Remarks, file.written = r.remarks, root
	return &file, nil
}

func (r *reader) profile(v *value, file *File, moreKeys ...string) {
	r.object(v, []string{"defaultAction"}, append(moreKeys, "defaultErrnoRet", "defaultErrno", "architectures", "archMap",
		"flags", "listenerPath", "listenerMetadata", "syscalls", "comment")...)
	if r.err != nil {
		return
	}
	file.Default = r.action(v.member("defaultAction"), v.member("defaultErrnoRet"), v.member("defaultErrno"))
	file.DefaultPlace = v.member("defaultAction").place()
	file.Architectures = r.words(v.member("architectures"), "architecture", architectures)
	file.ArchMap = r.archMap(v.member("archMap"))
	if len(file.Architectures) > 0 && len(file.ArchMap) > 0 {
		r.fail(v.member("archMap"), `use "architectures" or "archMap", not both`)
	}
	if flags := v.member("flags"); flags != nil {
		file.Flags = append([]string{}, r.words(flags, "flag", filterFlags)...)
		if !slices.Contains(file.Flags, FlagSpecAllow) {
			r.remark(flags, "without %s, kernels before 5.16 turn on a mitigation that slows all user code; "+
				`add it, or leave "flags" out`, FlagSpecAllow)
		}
	}
	file.ListenerPath = r.text(v.member("listenerPath"))
	file.ListenerMetadata = r.text(v.member("listenerMetadata"))
	for _, item := range r.list(v.member("syscalls")) {
		file.Entries = append(file.Entries, r.entry(item, file.Default))
	}
}

func (r *reader) archMap(v *value) map[string][]string {
	byNative := map[string][]string{}
	for _, item := range r.list(v) {
		r.object(item, []string{"architecture"}, "subArchitectures")
		native := architectures[r.word(item.member("architecture"), "architecture", architectures)]
		others := r.words(item.member("subArchitectures"), "architecture", architectures)
		if _, repeated := byNative[native]; !repeated {
			byNative[native] = others
		}
	}
	return byNative
}

func (r *reader) entry(v *value, byDefault filter.Action) Entry {
	r.object(v, []string{"action"}, "names", "name", "errnoRet", "errno", "args", "includes", "excludes", "comment")
	if r.err != nil {
		return Entry{}
	}
	entry := Entry{
		Place:    v.place(),
		Action:   r.action(v.member("action"), v.member("errnoRet"), v.member("errno")),
		Includes: r.selector(v.member("includes")),
		Excludes: r.selector(v.member("excludes")),
		Comment:  r.text(v.member("comment")),
	}
	names := r.list(v.member("names"))
	switch name := v.member("name"); {
	case r.text(name) != "" && len(names) > 0:
		r.fail(name, `use "name" or "names", not both`)
	case r.text(name) != "":
		names = []*value{name}
	case v.member("names") == nil:
		r.fail(v, `"names" is missing`)
	}
	for _, name := range names {
		entry.Names = append(entry.Names, Name{name.place(), r.text(name)})
	}
	for _, item := range r.list(v.member("args")) {
		entry.Conditions = append(entry.Conditions, r.condition(item))
	}
	if entry.Action == filter.EPERM && byDefault.Kind() == filter.Errno && byDefault != filter.EPERM &&
		v.member("errnoRet") == nil && v.member("errno") == nil {
		r.remark(v, `without "errnoRet" this entry returns EPERM, not the default's %s`, abi.ErrnoName(byDefault.Data()))
	}
	return entry
}

// action reads an action with its errno, which Podman can also give by name.
func (r *reader) action(v, errnoNumber, errnoName *value) filter.Action {
	kind := actionKinds[r.word(v, "action", actionNames)]
	most := uint64(filter.MaxErrno - 1) // libseccomp's limit
	if kind == filter.Trace {
		most = math.MaxUint16
	}
	data, given := r.number(errnoNumber, most), errnoNumber != nil
	if name := r.text(errnoName); name != "" {
		named, ok := abi.Errno(name)
		if number, err := strconv.ParseUint(name, 10, 16); err == nil && number <= most {
			named, ok = int(number), true
		}
		if !ok {
			r.fail(errnoName, "unknown errno %.40q; use a name such as EPERM or ENOSYS", name)
		}
		if given && data != uint64(named) {
			r.remark(errnoName, "Podman returns %s, as ringtoll does, but Docker returns %d", name, data)
		}
		data, given = uint64(named), true
	}
	switch {
	case kind != filter.Errno && kind != filter.Trace:
		if given && data != 0 {
			r.remark(v, "%v returns no errno, so the one given here has no effect", kind)
		}
		return kind
	case !given:
		data = uint64(filter.EPERM.Data())
	}
	return kind | filter.Action(data)
}

func (r *reader) condition(v *value) Condition {
	r.object(v, []string{"op"}, "index", "value", "valueTwo", "comment")
	if r.err != nil {
		return Condition{}
	}
	c := Condition{
		Index:    int(r.number(v.member("index"), filter.Arguments-1)),
		Op:       Op(r.word(v.member("op"), "operator", opNames)),
		Value:    r.number(v.member("value"), math.MaxUint64),
		ValueTwo: r.number(v.member("valueTwo"), math.MaxUint64),
	}
	for _, key := range []string{"index", "value"} {
		if v.member(key) == nil {
			r.remark(v, "%q is missing: runc takes it as 0, and crun refuses the profile", key)
		}
	}
	switch {
	case c.Op != MaskedEqual && c.ValueTwo != 0:
		r.remark(v, `only SCMP_CMP_MASKED_EQ uses "valueTwo"; this tests %v`, c)
		c.ValueTwo = 0
	case c.ValueTwo&^c.Value != 0:
		r.remark(v, `"value" is the mask, and "valueTwo" has bits outside it; this tests %v`, c)
		c.ValueTwo &= c.Value
	}
	return c
}

func (r *reader) selector(v *value) (s Selector) {
	r.object(v, nil, "caps", "arches", "minKernel")
	s.Caps = r.words(v.member("caps"), "capability", capabilities)
	s.Arches = r.words(v.member("arches"), "architecture", engineArches)
	if version := r.text(v.member("minKernel")); version != "" {
		var err error
		if s.MinKernel, err = ParseKernel(version); err != nil {
			r.fail(v.member("minKernel"), "%v", err)
		}
	}
	return s
}
