package stacks

import (
	"debug/elf"
	"encoding/binary"
	"path"
	"regexp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/profile"
)

var (
	runtimeModule = regexp.MustCompile(`^(\[vdso\]$|ld(-linux.*|-musl.*|64|-[\d.]+)?\.so|` +
		`lib(c|m|mvec|dl|rt|pthread|resolv|util|anl|nss_\w+|c\.musl.*|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind|atomic|gomp|omp|[atl]san|ubsan|std-[0-9a-f]+)(-[\d.]+)?\.so)`)
	interpreterModule = regexp.MustCompile(`^(node(js)?$|libnode\.|libuv\.|java$|lib(jvm|java|jli|nio|net)\.so|(lib)?python\d|.*\.cpython-|` +
		`(lib)?(ruby|perl|php)(-fpm)?-?[\d.]*($|\.so)|(ba|da|z)sh$)`)
	pythonModule = regexp.MustCompile(`^(lib)?python\d`)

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

func (im *image) isPython() bool {
	return im.python.get(func() bool { return pythonModule.MatchString(im.module) })
}

// origin says whose a frame outside Go code is. Its name and its file may be empty.
func (im *image) origin(addr uint64, name, file string) profile.Origin {
	standard := im.isRuntime() || standardName.MatchString(name)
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
	if standard {
		return profile.OriginRuntime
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
	const startSize = 64
	code := im.file.At(im.file.Entry)
	if len(code) < startSize+8 {
		return 0
	}
	le := binary.LittleEndian
	for at := range uint64(startSize) {
		next := im.file.Entry + at
		if im.arch == archARM64 {
			// The call is followed by one to abort.
			if op := le.Uint32(code[at:]); at%4 == 0 && op>>26 == 0x25 && le.Uint32(code[at+4:])>>26 == 0x25 {
				return next + uint64(int32(op<<6)>>4)
			}
		} else if code[at] == 0xe8 && code[at+5] == 0xf4 { // call, hlt
			return next + 5 + uint64(int32(le.Uint32(code[at+1:])))
		}
	}
	return 0
}

// demoteInterpreter counts an interpreter's native code as runtime, for a stack that shows the
// user's script.
func demoteInterpreter(frames []profile.Frame) {
	for i, f := range frames {
		if f.Origin == profile.OriginOwn && interpreterModule.MatchString(f.Module) {
			frames[i].Origin = profile.OriginRuntime
		}
	}
}

// applyOwn lets the user's globs, if there are any, decide which frames are their own.
func (r *Resolver) applyOwn(frames []profile.Frame) {
	if len(r.options.Own) == 0 {
		return
	}
	for i, f := range frames {
		matches := func(pattern string) bool {
			return glob.Match(pattern, f.Function) || glob.Match(pattern, f.Module) ||
				f.File != "" && (glob.Match(pattern, f.File) || glob.Match("*/"+path.Clean(pattern), f.File))
		}
		if slices.ContainsFunc(r.options.Own, matches) {
			frames[i].Origin = profile.OriginOwn
		} else if f.Origin == profile.OriginOwn {
			frames[i].Origin = profile.OriginLibrary
		}
	}
}

func (r *Resolver) ownsModule(module string) bool {
	return slices.ContainsFunc(r.options.Own, func(pattern string) bool { return glob.Match(pattern, module) })
}
