package stacks

import (
	"github.com/ringtoll/ringtoll/internal/stacks/cpython"
	"github.com/ringtoll/ringtoll/internal/stacks/hotspot"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
	v8 "github.com/ringtoll/ringtoll/internal/stacks/v8"
)

// detectors lists the managed runtimes, one package each.
var detectors = []managed.Detector{cpython.Detect, hotspot.Detect, v8.Detect}
