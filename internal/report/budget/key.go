package budget

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

var fixedKeys = []string{
	"syscalls", "faults", "faults.minor", "faults.major", "switches", "switches.voluntary", "switches.involuntary",
	"interrupts", "signals", "migrations",
	"interrupts." + profile.InterruptTimer, "interrupts." + profile.InterruptReschedule,
	"interrupts." + profile.InterruptCallFunction, "interrupts." + profile.InterruptTLBShootdown,
}

func parseKey(text string) (scope.Key, error) {
	text = strings.TrimSpace(text)
	lower := strings.ToLower(text)
	kind, name, named := strings.Cut(lower, ".")
	key := scope.Key{Kind: scope.Kind(kind), Name: name}
	switch {
	case slices.Contains(fixedKeys, lower):
		return key, nil
	case named && key.Kind == scope.Syscalls:
		return key, checkSyscall(name)
	case named && key.Kind == scope.Signals:
		return parseSignal(name)
	case named && key.Kind == scope.Interrupts:
		for _, prefix := range []string{profile.IRQPrefix, profile.SoftIRQPrefix} {
			if strings.HasPrefix(name, prefix) && name != prefix {
				_, asTyped, _ := strings.Cut(text, ":")
				return scope.Key{Kind: scope.Interrupts, Name: prefix + asTyped}, nil
			}
		}
		named := []string{profile.InterruptTimer, profile.InterruptReschedule, profile.InterruptCallFunction, profile.InterruptTLBShootdown}
		return key, fmt.Errorf("unknown interrupt %q%s", name, hintOr(name, named,
			"an interrupt is timer, reschedule, call-function, tlb-shootdown, irq:DEVICE or softirq:NAME"))
	}
	known := fixedKeys
	if call := lower[strings.LastIndexByte(lower, '.')+1:]; abi.Exists(call) {
		if !named {
			return key, fmt.Errorf("unknown key %q; did you mean syscalls.%s?", text, call)
		}
		known = append([]string{"syscalls." + call}, known...)
	}
	return key, fmt.Errorf("unknown key %q%s", text, hintOr(lower, known,
		"keys begin with syscalls, faults, switches, interrupts, signals or migrations"))
}

func hintOr(name string, known []string, otherwise string) string {
	if hint := suggest.Hint(name, known); hint != "" {
		return hint
	}
	return "; " + otherwise
}

var numberedCall = regexp.MustCompile(`^syscall_\d+$`)

func checkSyscall(name string) error {
	if abi.Exists(name) || numberedCall.MatchString(name) {
		return nil
	}
	return fmt.Errorf("unknown syscall %q%s", name, hintOr(name, abi.Names(abi.Native), "use the kernel's name, as ringtoll profile shows it"))
}

func parseSignal(name string) (scope.Key, error) {
	const signals = 64
	name = "SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")
	var known []string
	for number := 1; number <= signals; number++ {
		known = append(known, abi.SignalName(number))
	}
	if !slices.Contains(known, name) {
		return scope.Key{}, fmt.Errorf("unknown signal %q%s", name, hintOr(name, known, "use a name such as SIGUSR1"))
	}
	if name == "SIGKILL" {
		return scope.Key{}, errors.New("SIGKILL ends a thread without being delivered, so it cannot be counted; limit syscalls.kill in its sender")
	}
	return scope.Key{Kind: scope.Signals, Name: name}, nil
}
