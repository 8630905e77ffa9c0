package mapped

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// pollInterval bounds the delay of a change that inotify does not report: on a
// network file system, further up the path, or where inotify is used up.
const pollInterval = time.Second

// quietTime keeps a busy directory from keeping the watcher busy too.
const quietTime = 10 * time.Millisecond

// watch calls changed whenever path may have changed, until stop returns.
func watch(path string, changed func()) (stop func()) {
	var running sync.WaitGroup
	quit, events := make(chan struct{}), make(chan struct{}, 1)
	events <- struct{}{} // it may have changed before the watch began

	dir, _ := filepath.Split(path)
	inotify := watchDirectory(dir)
	if inotify != nil {
		running.Go(func() {
			buf := make([]byte, 4096)
			for {
				if _, err := inotify.Read(buf); err != nil {
					return
				}
				select {
				case events <- struct{}{}:
				default:
				}
				time.Sleep(quietTime)
			}
		})
	}
	running.Go(func() {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-events:
			case <-ticker.C:
			case <-quit:
				return
			}
			changed()
		}
	})
	return func() {
		close(quit)
		if inotify != nil {
			inotify.Close()
		}
		running.Wait()
	}
}

// watchDirectory returns a file that is readable after each rename into dir and
// each finished write there, or nil.
func watchDirectory(dir string) *os.File {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_MOVED_TO|unix.IN_CLOSE_WRITE); err != nil {
		unix.Close(fd)
		return nil
	}
	return os.NewFile(uintptr(fd), "inotify")
}
