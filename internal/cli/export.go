package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/report/export"
)

func newExport() *cobra.Command {
	var targets targetFlags
	var address string
	cmd := &cobra.Command{
		Use:   "export [flags] " + targetUsage,
		Short: "Serve a program's kernel crossings to Prometheus and to continuous profilers",
		Long: "Serve counters at " + export.MetricsPath + " and stacks in pprof's format at " + export.ProfilePath + ",\n" +
			"until the target ends or ringtoll is told to stop. With --host, there are counters by process, cgroup\n" +
			"and unit, and a request for stacks names its process: ?pid=, ?process=, ?container= or ?unit=.",
		Example: "  sudo ringtoll export --unit redis-server\n" +
			"  go tool pprof 'http://" + export.DefaultAddress + export.ProfilePath + "?seconds=10'",
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := targets.resolve(cmd, args)
			if err != nil {
				return err
			}
			listener, err := export.Listen(address)
			if err != nil {
				return err
			}
			defer listener.Close()
			return targets.whileLive(cmd, t, "", func(ctx context.Context, session live.Session) (*profile.Profile, error) {
				fmt.Fprintln(cmd.ErrOrStderr(), "ringtoll:", export.Announcement(listener))
				serveErr := export.Serve(ctx, listener, session)
				p, err := session.Stop()
				return p, errors.Join(serveErr, err)
			})
		},
	}
	targets.add(cmd)
	targets.addHost(cmd)
	cmd.Flags().StringVar(&address, "listen", export.DefaultAddress, "serve on `HOST:PORT`; a bare port is on loopback, and port 0 is any free one")
	return cmd
}
