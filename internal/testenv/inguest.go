package testenv

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
)

// A guest has no compiler. So the kernel matrix rehearses its tests on the host to learn which
// fixtures they ask for, builds those for each guest, and carries them in.
const (
	// RecordVariable names the file that a rehearsal appends each Fixture to, as JSON.
	RecordVariable = "RINGTOLL_TEST_RECORD"
	// PrebuiltVariable names the directory of fixtures in a guest.
	PrebuiltVariable = "RINGTOLL_TEST_PREBUILT"
)

// InGuest reports whether the test runs for the kernel matrix, where everything is tens of times
// slower and the only programs are busybox's and the fixtures. It is also true in the rehearsal.
func InGuest() bool {
	return os.Getenv(RecordVariable) != "" || os.Getenv(PrebuiltVariable) != ""
}

// HostOnly skips a test in the kernel matrix.
func HostOnly(t testing.TB, why string) {
	t.Helper()
	if InGuest() {
		t.Skip("not in a guest: " + why)
	}
}

func record(f Fixture) error {
	path := os.Getenv(RecordVariable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(f), file.Close())
}
