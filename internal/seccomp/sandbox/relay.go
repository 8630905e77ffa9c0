package sandbox

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// A Relay passes the signals that ringtoll gets on to a command.
type Relay struct{ signals chan os.Signal }

// NewRelay starts to catch signals. They wait until To says whose they are.
func NewRelay() *Relay {
	r := &Relay{make(chan os.Signal, 8)}
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // as under nohup, and the command inherits that
			signal.Notify(r.signals, sig)
		}
	}
	return r
}

// To passes signals to a child until Close.
func (r *Relay) To(process *os.Process) {
	go func() {
		for sig := range r.signals {
			if fromKeyboard := sig == unix.SIGINT || sig == unix.SIGQUIT; !fromKeyboard || !inForeground() {
				_ = process.Signal(sig) // it may have ended
			}
		}
	}()
}

// Close stops catching signals.
func (r *Relay) Close() {
	signal.Stop(r.signals)
	close(r.signals)
}

// inForeground reports whether a terminal sends its Ctrl-C to this process group, and so to the command.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
