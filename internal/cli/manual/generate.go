//go:build ignore

// Generate rewrites docs/commands.md.
package main

import (
	"log"
	"os"

	"github.com/ringtoll/ringtoll/internal/cli"
	"github.com/ringtoll/ringtoll/internal/cli/manual"
)

func main() {
	if err := os.WriteFile("../../../docs/commands.md", manual.Markdown(cli.NewRoot()), 0o644); err != nil {
		log.Fatal(err)
	}
}
