package bench

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/pin"
)

// ChildCommand is the first argument of the children that Run starts.
const ChildCommand = "bench-child"

const (
	roleMeasure = "measure"
	roleEcho    = "echo"
)

var errNotForUsers = errors.New(ChildCommand + " is run by `ringtoll bench` alone")

// Child is a child's main function. It leaves the process fit for nothing but to exit.
func Child(args []string, stdout io.Writer) error {
	if len(args) != 2 {
		return errNotForUsers
	}
	if cpu, err := strconv.Atoi(args[1]); args[0] == roleEcho && err == nil {
		if err := settle(cpu, -1); err != nil {
			return err
		}
		line{unix.Stdin, unix.Stdout, unix.RawSyscall, new(byte)}.echo()
		return nil
	}
	r := &rig{blocking: unix.RawSyscall}
	if args[0] != roleMeasure || json.Unmarshal([]byte(args[1]), &r.job) != nil {
		return errNotForUsers
	}
	i := slices.IndexFunc(rows, func(row row) bool { return row.name == r.Row })
	if i < 0 {
		return errNotForUsers
	}
	if err := settle(r.CPU, r.Other); err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(r.measure(rows[i].run))
}

// settle takes cpu, and keeps the runtime off the other one too where there is a third.
func settle(cpu, other int) error {
	allowed, err := pin.Allowed()
	if err != nil {
		return err
	}
	elsewhere := allowed.Without(cpu, other)
	if len(elsewhere) == 0 {
		elsewhere = allowed.Without(cpu)
	}
	return pin.Take(cpu, elsewhere)
}
