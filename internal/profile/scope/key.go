package scope

// A Kind is the first word of a key.
type Kind string

// The kinds.
const (
	Syscalls   Kind = "syscalls"
	Faults     Kind = "faults"
	Switches   Kind = "switches"
	Interrupts Kind = "interrupts"
	Signals    Kind = "signals"
	Migrations Kind = "migrations"
)

// The names of faults and switches.
const (
	Minor, Major           = "minor", "major"
	Voluntary, Involuntary = "voluntary", "involuntary"
)

// A Key names crossings: all of a kind, or those with a name. A crossing is itself known by its
// fullest key.
type Key struct {
	Kind Kind
	Name string
}

func (k Key) String() string {
	if k.Name == "" {
		return string(k.Kind)
	}
	return string(k.Kind) + "." + k.Name
}
