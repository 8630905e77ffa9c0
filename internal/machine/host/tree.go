// Package host reads what /proc and /sys say about a machine.
package host

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// A Tree is a machine's root directory: the live one, or a saved copy in tests.
// A file that is missing or unreadable reads as empty, since most of them depend
// on the kernel's version and configuration.
type Tree struct{ FS fs.FS }

// Live returns the running machine's tree.
func Live() Tree { return Tree{os.DirFS("/")} }

func relative(path string) string { return strings.Trim(path, "/") }

// Text returns a file's contents without the space around them.
func (t Tree) Text(path string) string {
	data, _ := fs.ReadFile(t.FS, relative(path))
	return strings.TrimSpace(string(data))
}

// Exists reports whether there is such a file, readable or not.
func (t Tree) Exists(path string) bool {
	_, err := fs.Stat(t.FS, relative(path))
	return err == nil
}

// Names lists a directory, sorted.
func (t Tree) Names(path string) []string {
	entries, _ := fs.ReadDir(t.FS, relative(path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Int reads a file that holds one number.
func (t Tree) Int(path string) (int64, bool) {
	n, err := strconv.ParseInt(t.Text(path), 10, 64)
	return n, err == nil
}

// Field returns the value of the first "key: value" or "key value" line of a file.
func (t Tree) Field(path, key string) string {
	for line := range strings.Lines(t.Text(path)) {
		name, value, found := strings.Cut(line, ":")
		if !found {
			name, value, _ = strings.Cut(line, " ")
		}
		if strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// IntField is Field for a value that starts with a number.
func (t Tree) IntField(path, key string) (int64, bool) {
	number, _, _ := strings.Cut(t.Field(path, key), " ")
	n, err := strconv.ParseInt(number, 10, 64)
	return n, err == nil
}

// CPUs reads a file that holds a list such as "0-3,8".
func (t Tree) CPUs(path string) CPUs {
	cpus, _ := ParseCPUs(t.Text(path))
	return cpus
}
