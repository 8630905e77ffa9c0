package policy

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// MaxRules bounds the rules with conditions that a file's entries make, counted once for each name.
const MaxRules = 8192

// Unlisted is the answer to a call from an architecture that the profile does not list.
const Unlisted = filter.KillThread

// A Policy is what a File means on one Host.
type Policy struct {
	*File
	Host Host
	// Kept are the entries that the container engine passes on.
	Kept []*Entry
	// ABIs are the conventions that may be used at all, the native one first.
	ABIs []abi.ABI
	// Rules holds, by architecture and number, the rules in the order in which they are tried.
	Rules map[uint32]map[uint32][]Rule
	// Highest is the number above which runc answers ENOSYS, for each ABI on which it does.
	Highest map[abi.ABI]uint32
}

// Resolve settles what f means on a host.
func (f *File) Resolve(host Host) (*Policy, error) {
	p := &Policy{
		File: f, Host: host, ABIs: []abi.ABI{host.Native},
		Rules: map[uint32]map[uint32][]Rule{}, Highest: map[abi.ABI]uint32{},
	}
	conditional := 0
	for i := range f.Entries {
		if entry := &f.Entries[i]; host.keeps(entry) {
			p.Kept = append(p.Kept, entry)
			if len(entry.Conditions) > 0 {
				conditional += len(entry.Names) * len(entry.Rules())
			}
			if conditional > MaxRules {
				return nil, fmt.Errorf("%v: more than %s rules test arguments, and a filter holds only %s instructions",
					entry.Place, units.Count(MaxRules), units.Count(filter.MaxInstructions))
			}
		}
	}
	for a := abi.X86_64; a <= abi.ARM; a++ {
		if a != host.Native && slices.Contains(p.listed(), ArchName(a)) {
			p.ABIs = append(p.ABIs, a)
		}
	}
	for _, a := range p.ABIs {
		p.addRules(a)
	}
	for _, byNumber := range p.Rules {
		for nr, rules := range byNumber {
			Order(rules)
			if len(rules[0].Conditions) == 0 {
				byNumber[nr] = rules[:1]
			}
		}
	}
	return p, nil
}

func (p *Policy) listed() []string {
	return slices.Concat(p.Architectures, p.ArchMap[ArchName(p.Host.Native)])
}

// BigEndian returns the listed architectures that libseccomp cannot put in one filter with the host's.
func (p *Policy) BigEndian() []string {
	return slices.DeleteFunc(p.listed(), func(name string) bool { return !slices.Contains(bigEndian, name) })
}

func (p *Policy) addRules(a abi.ABI) {
	arch := filter.Arch(a)
	if p.Rules[arch] == nil {
		p.Rules[arch] = map[uint32][]Rule{}
	}
	add := func(nr uint32, rule Rule) {
		if a != abi.X86_64 && a != abi.ARM64 {
			rule = rule.narrowed()
		}
		if rule.Action != p.Default {
			p.Rules[arch][nr] = append(p.Rules[arch][nr], rule)
		}
	}
	answersENOSYS := p.Host.Runtime == Runc && !p.Default.Runs() && p.Default.Kind() != filter.Trace &&
		(coversNative.In(p.Host.Version) || slices.Contains(p.listed(), ArchName(a)))
	for _, entry := range p.Kept {
		rules := entry.Rules()
		for _, name := range entry.Names {
			call, direct := filter.Named(a, name.Text)
			via, multiplexed := Multiplexed(name.Text)
			// libseccomp gives runc no number for a call that is multiplexed, though it may have one too.
			if multiplexed = multiplexed && a == abi.I386; direct && !multiplexed && answersENOSYS && call.Nr > p.Highest[a] {
				p.Highest[a] = call.Nr
			}
			for _, rule := range rules {
				if direct {
					add(call.Nr, rule)
				}
				if multiplexed {
					add(via.Nr, rule.selectedBy(via.Args[0]))
				}
			}
		}
	}
	// runc's test comes before every rule.
	if highest, ok := p.Highest[a]; ok && a == abi.I386 {
		maps.DeleteFunc(p.Rules[arch], func(nr uint32, _ []Rule) bool { return nr > highest })
	}
}

// Arches returns the values of Call.Arch that p answers, the native one first.
func (p *Policy) Arches() []uint32 {
	var arches []uint32
	for _, a := range p.ABIs {
		if !slices.Contains(arches, filter.Arch(a)) {
			arches = append(arches, filter.Arch(a))
		}
	}
	return arches
}

// Numbers returns, in order, the numbers that have rules on an architecture.
func (p *Policy) Numbers(arch uint32) []uint32 { return slices.Sorted(maps.Keys(p.Rules[arch])) }

// Evaluate answers a call straight from the rules. The entry is nil when no rule matched.
func (p *Policy) Evaluate(c filter.Call) (filter.Action, *Entry) {
	for _, rule := range p.Rules[c.Arch][c.Nr] {
		if rule.Matches(c) {
			return rule.Action, rule.Entry
		}
	}
	return p.Unmatched(c), nil
}

// Unmatched answers a call that no rule matches.
func (p *Policy) Unmatched(c filter.Call) filter.Action {
	a, known := c.ABI()
	if !known {
		return Unlisted
	}
	// runc knows x32 by its bit, where libseccomp takes every number from that bit up.
	byBit := a
	if a == abi.X32 && c.Nr&abi.X32Bit == 0 {
		byBit = abi.X86_64
	}
	if highest, ok := p.Highest[byBit]; ok && c.Nr > highest {
		return filter.ENOSYS
	}
	// A tracer skips a call by making it number -1, which libseccomp spares.
	if slices.Contains(p.ABIs, a) || a == abi.X32 && c.Nr == math.MaxUint32 && slices.Contains(p.ABIs, abi.X86_64) {
		return p.Default
	}
	return Unlisted
}
