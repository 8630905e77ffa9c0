package cli

import "github.com/spf13/cobra"

func commands() []*cobra.Command {
	return []*cobra.Command{
		// profile

		// report diff

		// why top export

		// trace

		// check

		// bench model doctor noise

		// seccomp

		// version
	}
}
