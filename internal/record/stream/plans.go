package stream

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A planner turns signatures into the tables of the BPF program.
type planner struct {
	request *event.Request
	// plans[0] stands for the calls that are not selected.
	plans    []streamPlan
	numbers  map[streamPlan]uint16
	commands []ebpf.MapKV
}

func setPlans(specs *streamSpecs, request *event.Request) error {
	p := planner{request: request, plans: make([]streamPlan, 1), numbers: map[streamPlan]uint16{}}
	numbers := follow.CallTable(p.numberOfCall)
	if request.Unnamed {
		numbers[len(numbers)-1] = p.numberOf(streamPlan{})
	}
	table := make([]streamPlan, specs.Plans.Size()/uint32(unsafe.Sizeof(streamPlan{})))
	if copy(table, p.plans) < len(p.plans) {
		return fmt.Errorf("the eBPF program has room for %d of %d plans", len(table), len(p.plans))
	}
	specs.Commands.Contents = p.commands
	return errors.Join(specs.Plans.Set(table), specs.PlanNumbers.Set(numbers))
}

func (p *planner) numberOfCall(convention abi.ABI, name string) uint16 {
	signature := p.request.Signature(convention, name)
	if signature == nil {
		return 0
	}
	if len(signature.Commands) == 0 {
		return p.numberOf(planOf(signature))
	}
	// The number leads to the commands, so it is not shared.
	number := p.add(planOf(signature))
	for value, command := range signature.Commands {
		p.commands = append(p.commands, ebpf.MapKV{Key: uint64(number)<<32 | uint64(value), Value: p.numberOf(planOf(command))})
	}
	return number
}

func (p *planner) numberOf(plan streamPlan) uint16 {
	if p.numbers[plan] == 0 {
		p.numbers[plan] = p.add(plan)
	}
	return p.numbers[plan]
}

func (p *planner) add(plan streamPlan) uint16 {
	p.plans = append(p.plans, plan)
	return uint16(len(p.plans) - 1)
}

func planOf(signature *event.Signature) (plan streamPlan) {
	plan.ReturnsFd, plan.ClosesFd = oneIf(signature.ReturnsFD), oneIf(signature.ClosesFD)
	plan.OnlyDescriptor = oneIf(len(signature.FDs) == 1 && !signature.ReturnsFD && !signature.HasPath)
	plan.CommandArg, plan.CommandMask = uint8(signature.CommandArg), signature.CommandMask
	for i, arg := range signature.FDs {
		plan.Fds[i] = uint8(arg + 1)
	}
	for i, f := range signature.Fetches {
		planned := &plan.Fetches[i]
		planned.Extent, planned.Unit, planned.Size = uint8(f.Extent), uint8(f.Unit), uint32(f.Size)
		planned.Address, planned.Count, planned.Limit, planned.Room = sourceOf(f.Address), sourceOf(f.Count), sourceOf(f.Limit), sourceOf(f.Room)
		planned.Output, planned.Early = oneIf(f.Output), oneIf(f.Early)
		plan.ReadsAtEntry |= oneIf(f.Early || f.Room != event.Source{})
	}
	return plan
}

func sourceOf(s event.Source) streamSource {
	return streamSource{Reg: s.Register, Offsets: s.Offsets, Widths: s.Widths}
}

func oneIf(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}
