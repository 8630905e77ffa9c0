package v8

import "encoding/binary"

// A translation tells V8 how to turn an optimised frame back into interpreted ones. It is all that
// Maglev keeps of where a call came from.
type translationFormat struct {
	// operands has a digit for each opcode. The first two opcodes begin an interpreted frame and the
	// next two a builtin's. The last repeats so many steps of an earlier translation.
	operands string
	begin    byte // the first of the two opcodes that begin a translation
}

const (
	interpretedOpcodes = 2
	functionOpcodes    = 4
	maxInlining        = 256
	maxSteps           = 1 << 16
)

// An activation is a function, by its index among the literals, at an offset in its bytecode.
type activation struct{ literal, offset int }

type step struct {
	opcode   byte
	operands [3]uint64 // the first ones
}

// next takes one step off the data.
func (f translationFormat) next(data *[]byte) (s step, ok bool) {
	if len(*data) == 0 || f.operands == "" {
		return s, false
	}
	s.opcode, *data = (*data)[0], (*data)[1:]
	if opcodes := byte(len(f.operands)); s.opcode >= opcodes { // a short form of the last
		return step{opcodes - 1, [3]uint64{uint64(s.opcode - opcodes)}}, true
	}
	for i := range int(f.operands[s.opcode] - '0') {
		v, n := binary.Uvarint(*data)
		if n <= 0 {
			return s, false
		}
		if *data = (*data)[n:]; i < len(s.operands) {
			s.operands[i] = v
		}
	}
	return s, true
}

func (f translationFormat) begins(s step) bool { return s.opcode-f.begin < 2 }

// signed decodes an operand whose lowest bit is its sign.
func signed(v uint64) int { return int(uint32(v)>>1) * (1 - 2*int(v&1)) }

// activations returns the functions of the translation at an index, outermost first, or nil.
func (f translationFormat) activations(table []byte, index int) (all []activation) {
	if index < 0 || index > len(table) {
		return nil
	}
	own := table[index:]
	head, ok := f.next(&own)
	back, functions := head.operands[0], signed(head.operands[2])
	if !ok || !f.begins(head) || back > uint64(index) || functions > maxInlining {
		return nil
	}
	earlier, repeats := table[index-int(back):index], uint64(0)
	f.next(&earlier) // its head
	for steps := 0; functions > 0; steps++ {
		s, ok := f.next(&earlier) // the two go in step
		if repeats == 0 {
			if mine, found := f.next(&own); !found || int(mine.opcode) != len(f.operands)-1 {
				s, ok, repeats = mine, found, 1
			} else {
				repeats = mine.operands[0]
			}
		}
		if !ok || repeats == 0 || steps == maxSteps || f.begins(s) {
			return nil
		}
		repeats--
		if s.opcode < interpretedOpcodes {
			all = append(all, activation{signed(s.operands[1]), signed(s.operands[0])})
		}
		if s.opcode < functionOpcodes {
			functions--
		}
	}
	return all
}
