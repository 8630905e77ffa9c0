package outfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long a pipe's reader is waited for once the user has asked ringtoll to end.
const patience = 500 * time.Millisecond

var errNoReader = errors.New("nothing reads from it")

// isStream tells the devices, pipes and open descriptors that a rename must never replace.
func isStream(path string) bool {
	if path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/") {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// openStream waits for a FIFO's reader, but not past the end of ctx.
func openStream(ctx context.Context, path string) (*os.File, error) {
	const retry = 10 * time.Millisecond
	for {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|unix.O_NONBLOCK, 0)
		if info, _ := os.Stat(path); !errors.Is(err, unix.ENXIO) || info == nil || info.Mode()&fs.ModeNamedPipe == 0 {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, errNoReader
		case <-time.After(retry):
		}
	}
}

func writeStream(ctx context.Context, path string, data []byte) error {
	file, err := openStream(ctx, path)
	if err != nil {
		return err
	}
	// Deadlines fail only for a file that never blocks.
	hurry := func() { _ = file.SetWriteDeadline(time.Now().Add(patience)) }
	defer context.AfterFunc(ctx, hurry)()
	const pipeBytes = 64 << 10
	for chunk := range slices.Chunk(data, pipeBytes) {
		if ctx.Err() != nil {
			hurry()
		}
		if _, err = file.Write(chunk); errors.Is(err, os.ErrDeadlineExceeded) {
			err = errNoReader
		}
		if err != nil {
			break
		}
	}
	return errors.Join(err, file.Close())
}

// A Log is a file that can be read as it grows. It may hold secrets, so only its owner can read it.
type Log struct {
	path  string
	file  *os.File
	begin func() error
}

// OpenLog opens path, and leaves what it holds until Begin or the first Write.
func OpenLog(ctx context.Context, path string) (*Log, error) {
	if isStream(path) {
		file, err := openStream(ctx, path)
		return &Log{path, file, func() error { return nil }}, explain(path, err)
	}
	const private = 0o600
	_, missing := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, private)
	if err != nil {
		return nil, explain(path, err)
	}
	if missing != nil {
		giveToCaller(file)
	}
	return &Log{path, file, sync.OnceValue(func() error {
		_ = file.Chmod(private) // another user's file is theirs to share
		return file.Truncate(0)
	})}, nil
}

// Begin empties the file.
func (l *Log) Begin() error { return explain(l.path, l.begin()) }

func (l *Log) Write(data []byte) (int, error) {
	if err := l.Begin(); err != nil {
		return 0, err
	}
	return l.file.Write(data)
}

// Stat describes the file.
func (l *Log) Stat() (fs.FileInfo, error) { return l.file.Stat() }

// Close closes the file.
func (l *Log) Close() error { return explain(l.path, l.file.Close()) }

// giveToCaller lets the user behind sudo read a new private file.
func giveToCaller(file *os.File) {
	user, noUser := strconv.Atoi(os.Getenv("SUDO_UID"))
	group, noGroup := strconv.Atoi(os.Getenv("SUDO_GID"))
	if noUser == nil && noGroup == nil && os.Geteuid() == 0 {
		_ = file.Chown(user, group) // some file systems have no owners
	}
}
