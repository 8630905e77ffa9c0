package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/userfile"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// loadSaved returns either the profile or the price list that a file holds. It reads the file
// once, since it may be a pipe.
func loadSaved(path string) (p *profile.Profile, prices *pricelist.List, err error) {
	data, err := userfile.File(path, profile.MaxFileBytes)
	if err != nil {
		return nil, nil, err
	}
	if pricelist.Is(data) {
		prices, err = pricelist.Decode(data)
	} else if p, err = profile.Decode(data); errors.Is(err, profile.ErrForeign) {
		err = fmt.Errorf("%w, or make a price list with `ringtoll bench -o FILE`", err)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, prices, nil
}

// refuseFlags fails when one of the named flags was given, rather than ignore it.
func refuseFlags(cmd *cobra.Command, why string, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s %s", name, why)
		}
	}
	return nil
}

const notForPrices = "is for profiles, not for price lists"
