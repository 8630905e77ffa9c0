// Package abi names the numbers that cross the kernel boundary: syscalls on
// each calling convention, errors and signals. The tables do not depend on the
// machine that reads them, so a profile saved on one renders on another.
package abi

//go:generate go run mktables.go

import (
	"slices"
	"strconv"
	"sync"
)

// An ABI is a syscall calling convention, with its own numbering. The values
// are shared with the BPF programs and must not change.
type ABI uint8

// The conventions that a process can use on x86-64 and on arm64.
const (
	X86_64 ABI = 0
	I386   ABI = 1
	X32    ABI = 2
	ARM64  ABI = 3
	ARM    ABI = 4
)

// X32Bit marks a syscall number on x86-64 as one of x32's.
const X32Bit = 0x40000000

var abiNames = [...]string{X86_64: "x86_64", I386: "i386", X32: "x32", ARM64: "arm64", ARM: "arm"}

func (a ABI) String() string {
	if int(a) < len(abiNames) {
		return abiNames[a]
	}
	return "abi_" + strconv.Itoa(int(a))
}

// Parse is the inverse of String.
func Parse(name string) (ABI, bool) {
	i := slices.Index(abiNames[:], name)
	return ABI(max(i, 0)), i >= 0
}

// Name returns the kernel's name for a syscall, or "syscall_9999" for a number
// without one. An x32 number may come with or without X32Bit.
func Name(a ABI, nr int) string {
	if a == X32 && nr > 0 {
		nr &^= X32Bit
	}
	if int(a) < len(syscalls) && nr >= 0 && nr < len(syscalls[a]) && syscalls[a][nr] != "" {
		return syscalls[a][nr]
	}
	if i := nr - armPrivateBase; a == ARM && i >= 0 && i < len(armPrivate) {
		return armPrivate[i]
	}
	return "syscall_" + strconv.Itoa(nr)
}

// Number returns the number of a named syscall. An x32 number comes without X32Bit.
func Number(a ABI, name string) (int, bool) {
	if int(a) >= len(syscalls) {
		return 0, false
	}
	nr, ok := numbers()[a][name]
	return nr, ok
}

// Names returns the names of a's syscalls in the order of their numbers. The
// caller owns the slice.
func Names(a ABI) []string {
	if int(a) >= len(syscalls) {
		return nil
	}
	names := slices.DeleteFunc(slices.Clone(syscalls[a]), func(name string) bool { return name == "" })
	if a == ARM {
		names = append(names, armPrivate[:]...)
	}
	return names
}

// Exists reports whether name is a syscall on some architecture, also one without an ABI here.
func Exists(name string) bool {
	for a := range syscalls {
		if _, ok := Number(ABI(a), name); ok {
			return true
		}
	}
	return slices.Contains(foreign[:], name)
}

// 32-bit ARM keeps a few calls far above its table.
const armPrivateBase = 0x0f0001

var armPrivate = [...]string{"breakpoint", "cacheflush", "usr26", "usr32", "set_tls", "get_tls"}

var numbers = sync.OnceValue(func() (byName [len(syscalls)]map[string]int) {
	for a, table := range syscalls {
		byName[a] = make(map[string]int, len(table))
		for nr, name := range table {
			if name != "" {
				byName[a][name] = nr
			}
		}
	}
	for i, name := range armPrivate {
		byName[ARM][name] = armPrivateBase + i
	}
	return byName
})
