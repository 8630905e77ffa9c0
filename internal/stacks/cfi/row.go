package cfi

import "slices"

// Columns is how many registers, by DWARF number, a row can describe. Higher ones are vector
// registers, which never lead to a caller.
const Columns = 33

// A Kind is a way to recover a value.
type Kind uint8

// The kinds of rule. The CFA is the stack pointer as it was before the call.
const (
	Same      Kind = iota // the register is untouched
	Undefined             // it is lost
	AtCFA                 // it is stored at CFA+Offset
	IsCFA                 // it equals CFA+Offset
	IsReg                 // it equals register From plus Offset
	AtExpr                // it is stored where Expr points
	IsExpr                // it equals Expr
)

// A Rule recovers the caller's register Reg.
type Rule struct {
	Kind   Kind
	Reg    uint8
	From   uint8
	Offset int64
	Expr   string
}

// A Row says how to step from one instruction to its function's caller. It shares no memory
// with the table.
type Row struct {
	Start, End uint64 // the function's extent
	CFA        Rule   // IsReg or IsExpr
	Saved      []Rule // every rule but Same
	Return     uint8  // the register that holds the return address
	Signal     bool   // the "caller" was interrupted, so its pc is not after a call
}

type state struct {
	cfa  Rule
	regs [Columns]Rule
}

func (s *state) set(reg uint64, rule Rule) {
	if reg < Columns {
		rule.Reg = uint8(reg)
		s.regs[reg] = rule
	}
}

const maxRemembered = 64

// run executes the function's instructions up to pc.
func (f *function) run(pc uint64) (Row, bool) {
	var initial state
	if !f.execute(&f.initial, &initial, &state{}, pc) {
		return Row{}, false
	}
	s := initial
	if !f.execute(&f.body, &s, &initial, pc) || s.cfa.Kind == Same {
		return Row{}, false
	}
	saved := slices.DeleteFunc(s.regs[:], func(r Rule) bool { return r.Kind == Same })
	return Row{f.start, f.end, s.cfa, slices.Clone(saved), uint8(f.returnColumn), f.signal}, true
}

func (f *function) execute(r *reader, s, initial *state, pc uint64) bool {
	var remembered []state
	restore := func(reg uint64) {
		if reg < Columns {
			s.regs[reg] = initial.regs[reg]
		}
	}
	column := func() uint8 {
		reg := r.uleb()
		r.bad = r.bad || reg >= Columns
		return uint8(reg)
	}
	factored := func() int64 { return int64(r.uleb()) * f.dataAlign }
	signedFactored := func() int64 { return r.sleb() * f.dataAlign }
	expression := func() string { return string(r.take(r.uleb())) }

	for at := f.start; at <= pc && r.more(); {
		op := r.byte()
		operand := uint64(op & 0x3f)
		if op >= 0x40 {
			op &= 0xc0
		}
		switch op {
		case 0x40: // advance_loc
			at += operand * f.codeAlign
		case 0x80: // offset
			s.set(operand, Rule{Kind: AtCFA, Offset: factored()})
		case 0xc0: // restore
			restore(operand)
		case 0x00: // nop
		case 0x2d: // negate_ra_state: the walker strips pointer signatures in any case
		case 0x01: // set_loc
			at = r.pointer(f.encoding)
		case 0x02, 0x03, 0x04: // advance_loc1, 2, 4
			at += r.unsigned(1<<(op-2)) * f.codeAlign
		case 0x05: // offset_extended
			s.set(r.uleb(), Rule{Kind: AtCFA, Offset: factored()})
		case 0x06: // restore_extended
			restore(r.uleb())
		case 0x07: // undefined
			s.set(r.uleb(), Rule{Kind: Undefined})
		case 0x08: // same_value
			s.set(r.uleb(), Rule{})
		case 0x09: // register
			reg, from := r.uleb(), r.uleb()
			if from < Columns {
				s.set(reg, Rule{Kind: IsReg, From: uint8(from)})
			} else {
				s.set(reg, Rule{Kind: Undefined})
			}
		case 0x0a: // remember_state
			if len(remembered) == maxRemembered {
				return false
			}
			remembered = append(remembered, *s)
		case 0x0b: // restore_state
			last := len(remembered) - 1
			if last < 0 {
				return false
			}
			*s, remembered = remembered[last], remembered[:last]
		case 0x0c: // def_cfa
			s.cfa = Rule{Kind: IsReg, From: column(), Offset: int64(r.uleb())}
		case 0x0d: // def_cfa_register
			s.cfa.Kind, s.cfa.From = IsReg, column()
		case 0x0e: // def_cfa_offset
			s.cfa.Offset = int64(r.uleb())
		case 0x0f: // def_cfa_expression
			s.cfa.Kind, s.cfa.Expr = IsExpr, expression()
		case 0x10: // expression
			s.set(r.uleb(), Rule{Kind: AtExpr, Expr: expression()})
		case 0x11: // offset_extended_sf
			s.set(r.uleb(), Rule{Kind: AtCFA, Offset: signedFactored()})
		case 0x12: // def_cfa_sf
			s.cfa = Rule{Kind: IsReg, From: column(), Offset: signedFactored()}
		case 0x13: // def_cfa_offset_sf
			s.cfa.Offset = signedFactored()
		case 0x14: // val_offset
			s.set(r.uleb(), Rule{Kind: IsCFA, Offset: factored()})
		case 0x15: // val_offset_sf
			s.set(r.uleb(), Rule{Kind: IsCFA, Offset: signedFactored()})
		case 0x16: // val_expression
			s.set(r.uleb(), Rule{Kind: IsExpr, Expr: expression()})
		case 0x2e: // GNU_args_size
			r.uleb()
		case 0x2f: // GNU_negative_offset_extended
			s.set(r.uleb(), Rule{Kind: AtCFA, Offset: -factored()})
		default:
			return false
		}
	}
	return !r.bad
}
