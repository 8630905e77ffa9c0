package window

import "github.com/ringtoll/ringtoll/internal/profile"

// less never goes below zero: times have an estimate of the hooks' cost taken off, and can slip back a little.
func less(a, b int64) int64 { return max(a-b, 0) }

// subtract keeps what was not seen as not seen.
func subtract(a, b *profile.Counts) profile.Counts {
	return profile.Counts{
		Syscalls: subtractRows(a.Syscalls, b.Syscalls, func(r profile.Syscall) [2]string { return [2]string{r.Name, r.ABI} }, subtractCall),
		Interrupts: subtractRows(a.Interrupts, b.Interrupts, func(r profile.Interrupt) string { return r.Name },
			func(a, b profile.Interrupt) (profile.Interrupt, bool) {
				return profile.Interrupt{Name: a.Name, Count: less(a.Count, b.Count), NS: less(a.NS, b.NS)}, a.Count > b.Count
			}),
		Signals: subtractRows(a.Signals, b.Signals, func(r profile.Signal) string { return r.Name },
			func(a, b profile.Signal) (profile.Signal, bool) {
				return profile.Signal{Name: a.Name, Count: a.Count - b.Count}, a.Count > b.Count
			}),
		RingOps: subtractRows(a.RingOps, b.RingOps, func(r profile.RingOp) string { return r.Name },
			func(a, b profile.RingOp) (profile.RingOp, bool) {
				return profile.RingOp{Name: a.Name, Count: a.Count - b.Count}, a.Count > b.Count
			}),
		Faults: subtractSeen(a.Faults, b.Faults, func(a, b profile.Faults) profile.Faults {
			return profile.Faults{Minor: less(a.Minor, b.Minor), Major: less(a.Major, b.Major)}
		}),
		Switches: subtractSeen(a.Switches, b.Switches, func(a, b profile.Switches) profile.Switches {
			return profile.Switches{
				Voluntary: less(a.Voluntary, b.Voluntary), Involuntary: less(a.Involuntary, b.Involuntary),
				Migrations: less(a.Migrations, b.Migrations),
			}
		}),
		Time: subtractSeen(a.Time, b.Time, func(a, b profile.Time) profile.Time {
			return profile.Time{
				OnCPUNS: less(a.OnCPUNS, b.OnCPUNS), BlockedNS: less(a.BlockedNS, b.BlockedNS),
				RunnableNS: less(a.RunnableNS, b.RunnableNS), HeldNS: less(a.HeldNS, b.HeldNS), ObserverNS: less(a.ObserverNS, b.ObserverNS),
			}
		}),
		Replies: subtractSeen(a.Replies, b.Replies, less),
	}
}

func subtractCall(a, b profile.Syscall) (profile.Syscall, bool) {
	call := profile.Syscall{
		Name: a.Name, ABI: a.ABI, Count: less(a.Count, b.Count), Errors: less(a.Errors, b.Errors),
		Restarts: less(a.Restarts, b.Restarts), Bytes: less(a.Bytes, b.Bytes),
		CPUNS: subtractSeen(a.CPUNS, b.CPUNS, less), WaitNS: subtractSeen(a.WaitNS, b.WaitNS, less),
	}
	return call, call.Count > 0 || call.Errors > 0 || profile.Value(call.WaitNS) > 0
}

func subtractRows[T any, K comparable](a, b []T, key func(T) K, minus func(a, b T) (T, bool)) []T {
	if a == nil {
		return nil
	}
	earlier := make(map[K]T, len(b))
	for _, row := range b {
		earlier[key(row)] = row
	}
	rows := []T{}
	for _, row := range a {
		if rest, ok := minus(row, earlier[key(row)]); ok {
			rows = append(rows, rest)
		}
	}
	return rows
}

func subtractSeen[T any](a, b *T, minus func(a, b T) T) *T {
	if a == nil {
		return nil
	}
	if b == nil {
		b = new(T)
	}
	return new(minus(*a, *b))
}
