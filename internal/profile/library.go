package profile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// GeneratedModule is the module of code that is in no file.
const GeneratedModule = "[jit]"

var (
	interpreterModule = regexp.MustCompile(`^(node(js)?$|libnode\.|libuv\.|java$|lib(jvm|java|jli|nio|net|zip|jimage)\.so|` +
		`(lib)?(python|pypy)(\d|$)|.*\.cpython-|(lib)?(ruby|perl|php|lua|luajit)(-fpm|-cgi)?-?[\d.]*($|\.so)|(ba|da|z)sh$)`)
	scriptFile = regexp.MustCompile(`\.(py|java|kt|scala|clj|groovy|[cm]?[jt]s)$|^node:|^<frozen `)
)

// IsInterpreter reports whether a module is part of a program that runs scripts.
func IsInterpreter(module string) bool { return interpreterModule.MatchString(module) }

// IsScript reports whether the frame is in the source of a managed runtime, not in compiled code.
func (f Frame) IsScript() bool { return scriptFile.MatchString(f.File) }

// packageInPath finds the package in a path under a directory that a package manager fills. Each
// takes the last such directory, since packages nest.
var packageInPath = []*regexp.Regexp{
	regexp.MustCompile(`^(?:.*/)?(?:site|dist)-packages/([^/.]+)`),
	regexp.MustCompile(`^(?:.*/)?node_modules/((?:@[^/]+/)?[^/]+)`),
	regexp.MustCompile(`/\.?cargo/(?:registry/src/[^/]+/([^/]+?)-\d+\.\d+|git/checkouts/([^/]+)-[0-9a-f]+/)`),
	regexp.MustCompile(`/gems/([^/]+?)-\d+\.\d+`),
	regexp.MustCompile(`^/usr/(?:local/)?include/([^/]+)/|/vcpkg_installed/[^/]+/include/([^/.]+)`),
}

// PackageOf returns the installed package that a file belongs to, or "".
func PackageOf(path string) string {
	for _, pattern := range packageInPath {
		if m := pattern.FindStringSubmatch(path); m != nil {
			return cmp.Or(m[1:]...)
		}
	}
	return ""
}

var (
	// sharedObject matches libsqlite3.so.0, libpq-e8a033dd.so.5 and _ssl.cpython-312-x86_64-linux-gnu.so.
	sharedObject = regexp.MustCompile(`^(?:lib|_)?([^.]+?)(?:-[0-9a-f]{8}|-\d[\d.]*)?\.(?:.*\.)?(?:so|node)(?:\.|$)`)
	jvmFile      = regexp.MustCompile(`\.(java|kt|scala|clj|groovy)$`)
	goImport     = regexp.MustCompile(`^[^/.]+\.[^/]+/`)
	goVersion    = regexp.MustCompile(`/v\d+(/|$)`)
	// builtInSQLite matches the copy that is linked into some builds of Python and Node.
	builtInSQLite = regexp.MustCompile(`^(sqlite3[_A-Z]|_?pysqlite_)`)
)

// libraryCalled names the outermost library among the frames that the user's code called, or is "".
func libraryCalled(callees []Frame) string {
	for _, f := range slices.Backward(callees) {
		if builtInSQLite.MatchString(f.Function) {
			return "sqlite3"
		}
		if f.Origin == OriginLibrary {
			if name := f.libraryName(); name != "" {
				return name
			}
		}
	}
	return ""
}

// libraryName returns what a programmer calls the library that the frame is in, or "".
func (f Frame) libraryName() string {
	if name := cmp.Or(f.Library, PackageOf(f.File)); name != "" {
		return name
	}
	switch m := sharedObject.FindStringSubmatch(f.Module); {
	case goImport.MatchString(f.Function):
		return goLibrary(f.Function)
	case jvmFile.MatchString(f.File):
		return javaLibrary(f.Function)
	case m != nil && !IsInterpreter(f.Module):
		return m[1]
	}
	return ""
}

// goLibrary returns the repository in a function's import path: "pgx" for github.com/jackc/pgx/v5/pgconn.
func goLibrary(function string) string {
	name, _, _ := strings.Cut(function, "[")
	last := strings.LastIndexByte(name, '/') + 1
	pkg, _, _ := strings.Cut(name[last:], ".")
	pkg, _, _ = strings.Cut(pkg, "%2e") // the linker's escape, as in gopkg.in/yaml.v3
	elements := strings.Split(goVersion.ReplaceAllString(name[:last]+pkg, "$1"), "/")
	repository := 1
	if slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "golang.org"}, elements[0]) {
		repository = 2 // after the owner
	}
	return elements[min(repository, len(elements)-1)]
}

var javaPackage = regexp.MustCompile(`^((?:org\.apache\.|com\.google\.|[a-z]+\.)[a-z]\w*)\.`)

// javaLibrary returns the start of a class's package: "org.postgresql" for org.postgresql.core.PGStream.
func javaLibrary(function string) string {
	if m := javaPackage.FindStringSubmatch(function); m != nil {
		return m[1]
	}
	return ""
}
