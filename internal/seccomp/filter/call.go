package filter

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// A Call is the kernel's struct seccomp_data: all that a filter can see.
type Call struct {
	Nr   uint32
	Arch uint32
	IP   uint64
	Args [Arguments]uint64
}

// Arguments is how many a syscall has.
const Arguments = 6

// A Word is the index of 32 bits of a Call, which is as much as a filter loads at once.
type Word int

// The words before the arguments, and the number of all of them.
const (
	WordNr   Word = 0
	WordArch Word = 1
	WordIP   Word = 2
	Words         = 16
)

// Low returns the word with the low half of an argument.
func Low(arg int) Word { return Word(4 + 2*arg) }

// High returns the word with the high half of an argument.
func High(arg int) Word { return Low(arg) + 1 }

// IsHigh reports whether w is the high half of a 64-bit field.
func (w Word) IsHigh() bool { return w > WordArch && w%2 == 1 }

func (w Word) String() string {
	half := [...]string{".low", ".high"}[w%2]
	switch {
	case w == WordNr:
		return "nr"
	case w == WordArch:
		return "arch"
	case w < Low(0):
		return "ip" + half
	}
	return fmt.Sprint("a", int(w-Low(0))/2, half)
}

// Word returns one word of c.
func (c Call) Word(w Word) uint32 {
	switch {
	case w == WordNr:
		return c.Nr
	case w == WordArch:
		return c.Arch
	case w < Low(0):
		return uint32(c.IP >> (32 * (w % 2)))
	}
	return uint32(c.Args[(w-Low(0))/2] >> (32 * (w % 2)))
}

// FromWords builds a Call from its words.
func FromWords(words [Words]uint32) Call {
	field := func(low Word) uint64 { return uint64(words[low+1])<<32 | uint64(words[low]) }
	c := Call{Nr: words[WordNr], Arch: words[WordArch], IP: field(WordIP)}
	for arg := range c.Args {
		c.Args[arg] = field(Low(arg))
	}
	return c
}

var auditArches = [...]uint32{
	abi.X86_64: unix.AUDIT_ARCH_X86_64, abi.I386: unix.AUDIT_ARCH_I386, abi.X32: unix.AUDIT_ARCH_X86_64,
	abi.ARM64: unix.AUDIT_ARCH_AARCH64, abi.ARM: unix.AUDIT_ARCH_ARM,
}

// Arch returns the value of Call.Arch for a. x32 has none of its own.
func Arch(a abi.ABI) uint32 { return auditArches[a] }

// Numbered returns the call with number nr on a, and zero arguments.
func Numbered(a abi.ABI, nr int) Call {
	if a == abi.X32 {
		nr |= abi.X32Bit
	}
	return Call{Arch: Arch(a), Nr: uint32(nr)}
}

// Named is Numbered for a name, and reports whether a has such a call.
func Named(a abi.ABI, name string) (Call, bool) {
	nr, ok := abi.Number(a, name)
	return Numbered(a, nr), ok
}

// Spelled is Named for any name that abi.Name gives, also one such as syscall_9999.
func Spelled(a abi.ABI, name string) (Call, bool) {
	if digits, unnamed := strings.CutPrefix(name, "syscall_"); unnamed {
		nr, err := strconv.Atoi(digits)
		return Numbered(a, nr), err == nil
	}
	return Named(a, name)
}

// ABI returns the convention that c came through, and false for an architecture without tables here.
func (c Call) ABI() (abi.ABI, bool) {
	if c.Arch == Arch(abi.X32) && c.Nr >= abi.X32Bit {
		return abi.X32, true
	}
	for a, arch := range auditArches {
		if arch == c.Arch {
			return abi.ABI(a), true
		}
	}
	return 0, false
}

// ArchName returns the name of c's convention, or its number.
func (c Call) ArchName() string {
	if a, ok := c.ABI(); ok {
		return a.String()
	}
	return fmt.Sprintf("%#x", c.Arch)
}

// Name returns the name of the syscall, or one made of its number.
func (c Call) Name() string {
	if a, ok := c.ABI(); ok && abi.Exists(abi.Name(a, int(c.Nr))) {
		return abi.Name(a, int(c.Nr))
	}
	return "syscall_" + Number(uint64(c.Nr))
}

// Signature writes the name and the arguments up to the last that is not zero: "socket(16, 0, 9)".
func (c Call) Signature() string {
	args := c.Args[:]
	for len(args) > 1 && args[len(args)-1] == 0 {
		args = args[:len(args)-1]
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = Number(arg)
	}
	return c.Name() + "(" + strings.Join(words, ", ") + ")"
}

func (c Call) String() string {
	text := c.Signature() + " on " + c.ArchName()
	if c.IP != 0 {
		text += fmt.Sprintf(" from address %#x", c.IP)
	}
	return text
}

// MarshalJSON gives both the names and the raw values.
func (c Call) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{
		"arch": c.ArchName(), "audit_arch": c.Arch, "name": c.Name(), "nr": c.Nr, "args": c.Args, "ip": c.IP,
	})
}

// Number writes small numbers in decimal and large ones, which are mostly bit masks, in hex.
func Number(n uint64) string {
	if n < 10000 {
		return strconv.FormatUint(n, 10)
	}
	return fmt.Sprintf("%#x", n)
}
