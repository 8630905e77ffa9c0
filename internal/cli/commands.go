package cli

import "github.com/spf13/cobra"

func commands() []*cobra.Command {
	return []*cobra.Command{
		newProfile(),

		newReport(), newDiff(),

		newWhy(), newTop(), newExport(),

		newTrace(),

		newCheck(),

		newBench(), newBenchChild(), newModel(), newDoctor(), newNoise(), newNoiseChild(),

		newSeccomp(),

		newVersion(),
	}
}
