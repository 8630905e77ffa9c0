package mapped

import (
	"encoding/binary"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// quietTime keeps a busy directory from keeping the watchers busy too.
const quietTime = 10 * time.Millisecond

// directories is shared by all Files, since a user may have only 128 inotify instances.
var directories notifier

// A notifier holds an inotify instance for as long as anyone listens.
type notifier struct {
	mu        sync.Mutex
	file      *os.File
	fd        int
	listeners map[int]map[chan struct{}]bool // by watch descriptor
}

// subscribe signals events after each rename into dir and each finished write there,
// until cancel is called. Where inotify is refused, it never does.
func (n *notifier) subscribe(dir string, events chan struct{}) (cancel func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.file == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return func() {}
		}
		n.fd, n.file, n.listeners = fd, os.NewFile(uintptr(fd), "inotify"), map[int]map[chan struct{}]bool{}
		go n.relay(n.file)
	}
	// The kernel gives one directory the same descriptor each time.
	watch, err := unix.InotifyAddWatch(n.fd, dir, unix.IN_MOVED_TO|unix.IN_CLOSE_WRITE)
	if err != nil {
		n.closeIfUnused()
		return func() {}
	}
	if n.listeners[watch] == nil {
		n.listeners[watch] = map[chan struct{}]bool{}
	}
	n.listeners[watch][events] = true
	return func() { n.unsubscribe(watch, events) }
}

func (n *notifier) unsubscribe(watch int, events chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if delete(n.listeners[watch], events); len(n.listeners[watch]) == 0 {
		delete(n.listeners, watch)
		_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // it is gone already if the directory is
		n.closeIfUnused()
	}
}

func (n *notifier) closeIfUnused() {
	if len(n.listeners) == 0 {
		n.file.Close()
		n.file = nil
	}
}

// relay passes events on until the instance is closed.
func (n *notifier) relay(file *os.File) {
	for buf := make([]byte, 64<<10); ; time.Sleep(quietTime) {
		size, err := file.Read(buf)
		if err != nil {
			return
		}
		watches := map[int]bool{}
		for rest := buf[:size]; len(rest) > 0; {
			var event unix.InotifyEvent
			header, err := binary.Decode(rest, binary.NativeEndian, &event)
			if err != nil {
				break
			}
			watches[int(event.Wd)] = true
			rest = rest[header+int(event.Len):]
		}
		n.signal(watches)
	}
}

func (n *notifier) signal(watches map[int]bool) {
	const overflow = -1 // events were lost, so anything may have changed
	n.mu.Lock()
	defer n.mu.Unlock()
	for watch, listeners := range n.listeners {
		if !watches[watch] && !watches[overflow] {
			continue
		}
		for events := range listeners {
			select {
			case events <- struct{}{}:
			default:
			}
		}
	}
}
