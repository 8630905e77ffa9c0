package hot

func SyscallName(number int) string { return site{number: int32(number)}.name() }
