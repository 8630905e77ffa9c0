//go:build !race

package pkgtest

// Race says whether the race detector is on.
const Race = false
