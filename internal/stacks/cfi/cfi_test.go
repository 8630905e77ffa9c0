package cfi

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func record(body string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// sample describes 32 bytes of code at 0x1000: push rbp at 0, mov rbp, rsp at 1, an epilogue at 8.
var sample = slices.Concat(
	record("\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x03"+"\x0c\x07\x08\x90\x01"),
	record("\x1a\x00\x00\x00\x00\x10\x00\x00\x20\x00\x00\x00\x00"+"\x41\x0e\x10\x86\x02"+"\x43\x0d\x06"+"\x44\x0a\x0c\x07\x08\xc6"+"\x41\x0b"),
)

func TestRows(t *testing.T) {
	pc, fp := Rule{Kind: AtCFA, Reg: 16, Offset: -8}, Rule{Kind: AtCFA, Reg: 6, Offset: -16}
	table := EH(Section{Data: sample}, Section{}, 8)
	for offset, want := range map[uint64][]Rule{
		0:  {{Kind: IsReg, From: 7, Offset: 8}, pc},
		3:  {{Kind: IsReg, From: 7, Offset: 16}, fp, pc},
		4:  {{Kind: IsReg, From: 6, Offset: 16}, fp, pc},
		8:  {{Kind: IsReg, From: 7, Offset: 8}, pc},
		31: {{Kind: IsReg, From: 6, Offset: 16}, fp, pc},
	} {
		row, _ := table.Find(0x1000 + offset)
		if diff := cmp.Diff(want, append([]Rule{row.CFA}, row.Saved...)); diff != "" {
			t.Errorf("at %d: %s", offset, diff)
		}
	}
	for _, outside := range []uint64{0xfff, 0x1020} {
		if _, ok := table.Find(outside); ok {
			t.Errorf("%#x has a row", outside)
		}
	}
}

type machine map[int]uint64

func (m machine) Register(n int) (uint64, bool) { return m[n], m[n] != 0 }
func (machine) Word(addr uint64) (uint64, bool) { return addr * 2, true }

// plt is what GNU ld writes for a stub: the CFA moves by a word after the stub's push.
const plt = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"

func TestEval(t *testing.T) {
	for _, c := range []struct {
		expr     string
		pc, want uint64 // want is 0 for a failure
	}{
		{plt, 0x1006, 108}, {plt, 0x100b, 116}, {plt, 0, 0},
		{"\x77\x78\x06", 1, 184}, {"\x2f\xfd\xff", 1, 0}, {"\x22\x22", 1, 0},
	} {
		if got, ok := Eval(c.expr, machine{7: 100, 16: c.pc}, 8, 0); ok != (c.want != 0) || ok && got != c.want {
			t.Errorf("%x at %#x: got %d, %v, want %d", c.expr, c.pc, got, ok, c.want)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(sample, []byte("\x01\x03\x03\x3b\x01\x00\x00\x00\x01\x00\x00\x00\x00\x10\x00\x00\x16\x00\x00\x00"), uint64(0x1004))
	f.Add([]byte(plt), []byte{}, uint64(1))
	f.Fuzz(func(t *testing.T, data, header []byte, pc uint64) {
		Eval(string(data), machine{7: 100, 16: pc}, 8, 0)
		for _, table := range []*Table{EH(Section{Data: data}, Section{Data: header}, 8), Debug(data, 4)} {
			row, ok := table.Find(pc)
			outOfRange := func(r Rule) bool { return r.Reg >= Columns || r.From >= Columns }
			if ok && (pc < row.Start || pc >= row.End || row.Return >= Columns || outOfRange(row.CFA) || slices.ContainsFunc(row.Saved, outOfRange)) {
				t.Errorf("at %#x: %+v", pc, row)
			}
		}
	})
}
