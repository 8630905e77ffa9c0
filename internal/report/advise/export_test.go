package advise

// NumRules lets the tests check that none lacks a program.
func NumRules() int { return len(rules) }
