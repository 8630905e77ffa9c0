package host

import (
	"compress/gzip"

	"github.com/ringtoll/ringtoll/internal/base/userfile"
)

// KernelConfig returns the options that the kernel was built with, where the host keeps them.
func (t Tree) KernelConfig() string {
	if file, err := t.FS.Open("proc/config.gz"); err == nil {
		defer file.Close()
		if text, err := gzip.NewReader(file); err == nil {
			data, _ := userfile.Read(text, 4<<20)
			return string(data)
		}
	}
	return t.Text("/boot/config-" + t.Text("/proc/sys/kernel/osrelease"))
}
