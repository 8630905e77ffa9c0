// Package cpython is to read the frames of one managed runtime.
package cpython

import "github.com/ringtoll/ringtoll/internal/stacks/managed"

// Detect finds nothing yet.
func Detect(managed.Process, managed.File) managed.Runtime { return nil }
