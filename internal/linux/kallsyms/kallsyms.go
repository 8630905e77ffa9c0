// Package kallsyms names addresses in the running kernel.
package kallsyms

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Lookup names the function at each address. It keeps no table, since that would take megabytes.
// Where kptr_restrict hides addresses, it names none.
func Lookup(addrs []uint64) map[uint64]string {
	file, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil
	}
	defer file.Close()
	return lookup(file, addrs)
}

// longestFunction keeps an address in generated code from taking the name of what lies far below it.
const longestFunction = 64 << 10

func lookup(symbols io.Reader, addrs []uint64) map[uint64]string {
	addrs = slices.Compact(slices.Sorted(slices.Values(addrs)))
	// For each address, the last symbol between it and the address before.
	starts, names := make([]uint64, len(addrs)), make([]string, len(addrs))
	for lines := bufio.NewScanner(symbols); lines.Scan(); {
		hex, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		start, err := strconv.ParseUint(string(hex), 16, 64)
		if err != nil || len(rest) < len("t x") || !strings.ContainsRune("tTwW", rune(rest[0])) {
			continue
		}
		if i, _ := slices.BinarySearch(addrs, start); i < len(addrs) && start > starts[i] && addrs[i]-start < longestFunction {
			name, _, _ := bytes.Cut(rest[len("t "):], []byte("\t"))
			starts[i], names[i] = start, string(name)
		}
	}
	found := map[uint64]string{}
	for i, addr := range addrs {
		if starts[i] == 0 && i > 0 {
			starts[i], names[i] = starts[i-1], names[i-1]
		}
		if starts[i] != 0 && addr-starts[i] < longestFunction {
			found[addr], _, _ = strings.Cut(names[i], ".") // the compiler's suffixes
		}
	}
	return found
}
