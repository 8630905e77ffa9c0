package mapped_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/mapped"
)

func inotifyInstances(t *testing.T) (n int) {
	links, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); target == "anon_inode:inotify" {
			n++
		}
	}
	return n
}

func TestFilesShareOneInotifyInstance(t *testing.T) {
	var files []*mapped.File
	for range 130 {
		f, _ := open(t, "")
		files = append(files, f)
	}
	if n := inotifyInstances(t); n != 1 {
		t.Errorf("%d instances for %d files", n, len(files))
	}
	for _, f := range files {
		must(t, f.Close())
	}
	if n := inotifyInstances(t); n != 0 {
		t.Errorf("%d instances after the last Close", n)
	}
}

func TestChanged(t *testing.T) {
	f, path := open(t, "")
	neighbour, err := mapped.Open(path)
	must(t, err, neighbour.Close())
	// Polling alone would need a second for each change.
	const changes = 70
	late := time.After(testenv.Patience)
	for i := range uint64(changes) {
		changed, text := f.Changed(), string(rune('a'+i))
		must(t, f.Refresh())
		select {
		case <-changed:
			t.Fatal("a change was reported before there was one")
		default:
		}
		must(t, replace(path, text))
		select {
		case <-changed:
		case <-late:
			t.Fatalf("only %d changes were seen", i)
		}
		if contents(t, f) != text || f.Changes() != i+1 {
			t.Fatalf("change %d: %q after %d changes", i+1, contents(t, f), f.Changes())
		}
	}
	last := f.Changed()
	must(t, f.Close())
	<-last
	<-f.Changed()
}
