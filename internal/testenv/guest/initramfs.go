package guest

import (
	"bufio"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

// An archive is a guest's root file system. Everyone may read and run all of it.
type archive struct {
	out     *cpio.Writer
	arch    string
	written map[string]bool
}

func writeInitramfs(path, busybox string, m Machine) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriter(file)
	a := archive{cpio.NewWriter(buffered), m.Kernel.Arch, map[string]bool{"/": true}}
	err = errors.Join(a.directory("/proc"), a.directory("/sys"), a.directory("/dev"), a.directory("/tmp"),
		a.file("/init", []byte(initScript)), a.file("/script", []byte(m.Script)), a.copy("/bin/busybox", busybox))
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		err = errors.Join(err, a.tree(filepath.Join("/", name), m.Files[name]))
	}
	return errors.Join(err, a.out.Close(), buffered.Flush())
}

func (a *archive) directory(name string) error {
	if a.written[name] {
		return nil
	}
	a.written[name] = true
	return errors.Join(a.directory(filepath.Dir(name)), a.out.WriteHeader(&cpio.Header{Name: name[1:], Mode: cpio.TypeDir | 0o755}))
}

func (a *archive) file(name string, data []byte) error {
	a.written[name] = true
	err := errors.Join(a.directory(filepath.Dir(name)),
		a.out.WriteHeader(&cpio.Header{Name: name[1:], Mode: cpio.TypeReg | 0o755, Size: int64(len(data)), Links: 1}))
	if err == nil {
		_, err = a.out.Write(data)
	}
	return err
}

func (a *archive) tree(name, source string) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		inGuest := filepath.Join(name, strings.TrimPrefix(path, source))
		if entry.IsDir() {
			return a.directory(inGuest)
		}
		return a.copy(inGuest, path)
	})
}

func (a *archive) copy(name, source string) error {
	if a.written[name] {
		return nil
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := a.file(name, data); err != nil {
		return err
	}
	if program, err := elf.NewFile(bytes.NewReader(data)); err == nil {
		return a.libraries(program)
	}
	return nil
}

// libraries adds a program's loader and libraries, from where the guest's C compiler finds them.
func (a *archive) libraries(program *elf.File) error {
	directory, flags := "/lib", []string{}
	if program.Machine == elf.EM_386 {
		directory, flags = "/lib32", []string{"-m32"}
	}
	// A static program has no such list.
	needed, _ := program.ImportedLibraries()
	for i, name := range needed {
		needed[i] = filepath.Join(directory, name)
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(segment.Open())
			if err != nil {
				return err
			}
			needed = append(needed, strings.TrimRight(string(loader), "\x00"))
		}
	}
	for _, name := range needed {
		if a.written[name] {
			continue
		}
		found, err := exec.Command(testenv.Compiler(a.arch), append(flags, "-print-file-name="+filepath.Base(name))...).Output()
		if err != nil {
			return fmt.Errorf("finding %s for %s: %w", name, a.arch, err)
		}
		// The compiler echoes a name that it does not know, such as a fixture's own library.
		if source := strings.TrimSpace(string(found)); filepath.IsAbs(source) {
			if err := a.copy(name, source); err != nil {
				return err
			}
		}
	}
	return nil
}
