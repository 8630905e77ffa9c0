package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

func compress(data []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write(data) // a bytes.Buffer does not fail
	_ = z.Close()
	return b.Bytes()
}

func byPath(a, b file) int { return strings.Compare(a.path, b.path) }

// archive returns a .tar.gz of the files and their directories, all owned by root.
func archive(files []file, date time.Time) ([]byte, error) {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	var errs []error
	add := func(kind byte, f file) {
		header := &tar.Header{
			Typeflag: kind, Name: f.path, Mode: int64(f.mode), Size: int64(len(f.data)),
			ModTime: date, Uname: "root", Gname: "root", Format: tar.FormatGNU,
		}
		headerErr := w.WriteHeader(header)
		_, err := w.Write(f.data)
		errs = append(errs, headerErr, err)
	}
	made := map[string]bool{}
	for _, f := range slices.SortedFunc(slices.Values(files), byPath) {
		for i, c := range f.path {
			if dir := f.path[:i+1]; c == '/' && !made[dir] {
				made[dir] = true
				add(tar.TypeDir, file{path: dir, mode: 0o755})
			}
		}
		add(tar.TypeReg, f)
	}
	err := errors.Join(append(errs, w.Close())...)
	return compress(b.Bytes()), err
}

const controlFormat = `Package: ringtoll
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Section: devel
Priority: optional
Description: find where a program crosses into the kernel
 ringtoll counts a program's syscalls, page faults, interrupts, context switches
 and signals, and says from which line they come, what they cost on this machine
 and what to change.
`

// debian returns a .deb: an ar archive of a version, the metadata and the files.
func debian(src source, arch string, files []file) ([]byte, error) {
	files = slices.SortedFunc(slices.Values(files), byPath)
	var sums []byte
	kib := 0
	for i := range files {
		f := &files[i]
		f.path = strings.Replace(f.path, zshUpstream, zshDebian, 1)
		sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), strings.TrimPrefix(f.path, "./"))
		kib += (len(f.data) + 1023) / 1024
	}
	control, controlErr := archive([]file{
		{"./control", 0o644, fmt.Appendf(nil, controlFormat, src.version, arch, *maintainer, kib)},
		{"./md5sums", 0o644, sums},
	}, src.date)
	data, dataErr := archive(files, src.date)

	deb := []byte("!<arch>\n")
	for _, member := range []file{{path: "debian-binary", data: []byte("2.0\n")}, {path: "control.tar.gz", data: control}, {path: "data.tar.gz", data: data}} {
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", member.path, src.date.Unix(), 0, 0, 0o100644, len(member.data))
		if deb = append(deb, member.data...); len(deb)%2 == 1 {
			deb = append(deb, '\n')
		}
	}
	return deb, errors.Join(controlErr, dataErr)
}
