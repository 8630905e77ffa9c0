package mapped

import (
	"path/filepath"
	"sync"
	"time"
)

// pollInterval bounds the delay of a change that inotify does not report: on a
// network file system, further up the path, or where inotify is used up.
const pollInterval = time.Second

// watch calls changed whenever path may have changed, until stop returns.
func watch(path string, changed func()) (stop func()) {
	var running sync.WaitGroup
	quit, events := make(chan struct{}), make(chan struct{}, 1)
	events <- struct{}{} // it may have changed before the watch began

	dir, _ := filepath.Split(path)
	unsubscribe := directories.subscribe(dir, events)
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
		unsubscribe()
		running.Wait()
	}
}
