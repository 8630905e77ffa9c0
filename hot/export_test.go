package hot

func SyscallName(number int) string { return site{number: number}.name() }
