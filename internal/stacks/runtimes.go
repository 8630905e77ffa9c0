package stacks

import "github.com/ringtoll/ringtoll/internal/stacks/managed"

// detectors lists the managed runtimes, one package each.
var detectors = []managed.Detector{
	// Keep these in alphabetical order.
}
