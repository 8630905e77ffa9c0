// Ringtoll tells how often a program crosses into the kernel, from which line, what that costs
// and what to change.
package main

import (
	"os"

	"github.com/ringtoll/ringtoll/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
