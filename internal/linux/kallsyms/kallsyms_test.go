package kallsyms

import (
	"maps"
	"strings"
	"testing"
)

func FuzzLookup(f *testing.F) {
	const symbols = "ffff0200 t second.isra.0\t[module]\nffff0100 T first\nffff0180 D data\n"
	want := map[uint64]string{0xffff0100: "first", 0xffff0190: "first", 0xffff0201: "second"}
	if got := lookup(strings.NewReader(symbols), []uint64{0xffff0201, 1, 0xffff0190, 0xffff0100, 1 << 40}); !maps.Equal(got, want) {
		f.Errorf("got %v, want %v", got, want)
	}
	f.Add(symbols, uint64(0xffff0190))
	f.Fuzz(func(t *testing.T, text string, addr uint64) {
		alone, among := lookup(strings.NewReader(text), []uint64{addr}), lookup(strings.NewReader(text), []uint64{addr, addr - 1, addr + 64})
		if alone[addr] != among[addr] {
			t.Errorf("alone it is %q, and among others %q", alone[addr], among[addr])
		}
	})
}
