package stacks

import (
	"debug/elf"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/profile"
)

var (
	runtimeModule = regexp.MustCompile(`^(\[vdso\]$|ld(-linux.*|-musl.*|64|-[\d.]+)?\.so|` +
		`lib(c|m|mvec|dl|rt|pthread|resolv|util|anl|nss_\w+|c\.musl.*|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind|atomic|gomp|omp|[atl]san|ubsan|std-[0-9a-f]+)(-[\d.]+)?\.so)`)
	pythonModule = regexp.MustCompile(`^(lib)?python\d`)

	sharedModule = regexp.MustCompile(`\.so(\.|$)|\.node$`)
	// libraryDir matches the directories in which a system or a package manager keeps shared libraries.
	libraryDir = regexp.MustCompile(`^(/usr(/local)?)?/lib(32|64|x32|exec)?/|^/(nix|gnu)/store/|^/snap/|^/opt/rh/|` +
		`/(\.?\w*conda\d?|\w*mamba\w*|miniforge\d?|\.linuxbrew|\.conan2?|\.rustup|\.pyenv|vcpkg_installed|lib-dynload)/`)

	// standardFile matches the headers and sources of libc and of the C++ and Rust libraries.
	standardFile = regexp.MustCompile(`/include/c\+\+/|^/usr/(.*/)?include/([^/]+-linux-[^/]+/)?(bits/|sys/)?[^/]+\.h$|` +
		`/lib/(gcc|gcc-cross|clang)/.*/include/|^/rustc/|^/rust/deps/|/rustlib/src/|^library/(std|core|alloc)/|/libstdc\+\+-v3/|/libgcc/|(^|/)sysdeps/`)
	standardName = regexp.MustCompile(`^[<&*]*(mut |const |dyn )?(std|core|alloc|__gnu_cxx|__cxxabiv1|__rustc)::|^<[^:]* as (std|core|alloc)::|` +
		`^(operator (new|delete)|_start$|_init$|_fini$|(__)?libc_start_|__libc_|__cxa_|__gxx_|_Unwind_|__rust_|__rdl_|__do_global_|__gthread_|_dl_|_IO_|x_cgo_|_cgo_|crosscall|\[plt\])`)
	// libcEarly names what a static libc has ahead of its main body: start-up and cold code.
	libcEarly = regexp.MustCompile(`^(_[_A-Za-z]|abort$|call_fini$|frame_dummy$|(de)?register_tm_clones$|init_cacheinfo$)`)
)

// isRuntime reports whether all of the image is libc or a language's standard library.
func (im *image) isRuntime() bool { return runtimeModule.MatchString(im.module) }

func (im *image) isShared() bool { return sharedModule.MatchString(im.module) }

// isLibrary reports whether the image is a shared library that somebody installed.
func (im *image) isLibrary() bool {
	return im.isShared() && (libraryDir.MatchString(im.path) || im.installedPackage() != "")
}

// installedPackage names the package of Python, Node or Ruby that a shared library came with, or is "".
func (im *image) installedPackage() string {
	if !im.isShared() {
		return ""
	}
	return profile.PackageOf(im.path)
}

// isInterpreter reports whether the image is part of a program that runs scripts.
func (im *image) isInterpreter() bool {
	if im.installedPackage() != "" {
		return false
	}
	if strings.Contains(im.module, ".cpython-") { // Python's own extensions, and the user's, are named alike
		return strings.Contains(im.path, "/lib-dynload/")
	}
	return profile.IsInterpreter(im.module)
}

func (im *image) isPython() bool {
	return im.python.get(func() bool { return pythonModule.MatchString(im.module) })
}

// scriptOrigin corrects what a runtime says of a script's frame by the directory that it is in.
func scriptOrigin(f profile.Frame) profile.Origin {
	if f.Origin == profile.OriginOwn && profile.PackageOf(f.File) != "" {
		return profile.OriginLibrary
	}
	return f.Origin
}

// origin says whose a frame outside Go code is. Its name and its file may be empty.
func (im *image) origin(addr uint64, name, file string) profile.Origin {
	// Of the C in a Go program, only symbols can tell the user's from the runtime's shims.
	standard := im.isRuntime() || standardName.MatchString(name) || im.goTable != nil && name == ""
	switch {
	case standard:
	case file != "":
		standard = standardFile.MatchString(file)
	case im.file != nil:
		im.guard(func() {
			start := im.libcStart.get(im.findStaticLibc)
			standard = start != 0 && (addr >= start || libcEarly.MatchString(name))
		})
	}
	switch {
	case standard:
		return profile.OriginRuntime
	case im.isInterpreter(), im.isLibrary(), profile.PackageOf(file) != "":
		return profile.OriginLibrary
	}
	return profile.OriginOwn
}

// findStaticLibc returns the address from which a static program's code is libc's, or 0.
//
// Linkers place code in the order of the command line, where libc comes last, and take from it
// first what the entry point needs. So it begins at __libc_start_main.
func (im *image) findStaticLibc() uint64 {
	if im.file.Prog(elf.PT_INTERP) != nil || im.file.Entry == 0 {
		return 0
	}
	var start, main uint64
	for symbol := range im.functions().All() {
		switch symbol.Name {
		case "__libc_start_main":
			start = symbol.Start
		case "main":
			main = symbol.Start
		}
	}
	if !im.functions().Full {
		start = im.calledByEntry()
	}
	if main > start {
		return 0
	}
	return start
}

// calledByEntry finds __libc_start_main in a stripped program that begins with glibc's _start.
func (im *image) calledByEntry() uint64 {
	const startSize, halt = 64, 0xf4
	code := im.file.At(im.file.Entry)
	if len(code) < startSize+8 {
		return 0
	}
	le := binary.LittleEndian
	for at := range uint64(startSize) {
		next := im.file.Entry + at
		if im.arch == archARM64 {
			// The call is followed by one to abort.
			if op := le.Uint32(code[at:]); at%armInstruction == 0 && isBranchAndLink(op) && isBranchAndLink(le.Uint32(code[at+armInstruction:])) {
				return next + uint64(branchDistance(op))
			}
		} else if code[at] == directCallOpcode && code[at+directCallBytes] == halt {
			return next + directCallBytes + uint64(int32(le.Uint32(code[at+1:])))
		}
	}
	return 0
}

// originBeneathScript says whose a native frame is on a stack that shows a script. The interpreter
// is then mere runtime. A shared library without lines is no place to send the user, wherever it lies.
func (im *image) originBeneathScript(f profile.Frame) profile.Origin {
	switch {
	case im.hostsRuntime || im.isInterpreter():
		return profile.OriginRuntime
	case f.Origin == profile.OriginOwn && f.File == "" && im.isShared():
		return profile.OriginLibrary
	}
	return f.Origin
}

func (r *Resolver) ownsModule(module string) bool {
	return slices.ContainsFunc(r.options.Own, func(pattern string) bool { return glob.Match(pattern, module) })
}
