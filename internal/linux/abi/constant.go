package abi

//go:generate go run mkconstants.go

// A Constant has its value on the architecture that ringtoll was built for.
type Constant struct {
	Name  string
	Value int64
}

// Constants name the values of one kind of argument: one of the Choices, and any of the Flags.
// A flag of several bits comes before those bits, and a flag of 0 names the empty set.
type Constants struct {
	Choices, Flags []Constant
}

// ConstantsOf returns the set that mkconstants.go gives this name, or nil. The caller must not change it.
func ConstantsOf(set string) *Constants { return constants[set] }
