//go:build !race

package hottest

const raceEnabled = false
