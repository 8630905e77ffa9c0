package bench

// readCycles reads the cycle counter n times, n > 0, and returns the last value.
func readCycles(n int) uint64

// signalCode returns the addresses of a handler that only adds one to
// signalsHandled, and of the code that returns from it. Go's own handler
// would add the runtime's work to the price.
func signalCode() (handler, restorer uintptr)

var signalsHandled uint64
