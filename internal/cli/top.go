package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/report/top"
)

func newTop() *cobra.Command {
	var targets targetFlags
	var format string
	options := top.Options{Interval: time.Second}
	cmd := &cobra.Command{
		Use:   "top [flags] " + targetUsage,
		Short: "Watch a program's kernel crossings live, by thread, call and line",
		Long: "Show the rates of each kind of crossing as they change, with the peers and the stalls. With --host,\n" +
			"rank processes, cgroups and units. On a terminal, the digits choose the view, Enter drills down\n" +
			"to the stacks, / finds rows, ? lists the keys and q quits.\n" +
			"When piped, it prints one plain summary an interval.",
		Example: "  sudo ringtoll top -p redis-server\n" +
			"  sudo ringtoll top --host\n" +
			"  sudo ringtoll top --unit nginx --interval 10s | tee nginx.log",
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Interval < top.ShortestInterval {
				return fmt.Errorf("--interval must be at least %s", top.ShortestInterval)
			}
			if options.Rows < 1 {
				return errors.New("--top must be at least 1")
			}
			t, err := targets.resolve(cmd, args)
			if err != nil {
				return err
			}
			if err := checkOutputs(cmd, inputsOf(t)...); err != nil {
				return err
			}
			out := reportStream(cmd, t)
			options.JSON, options.Colour, options.Host = format == "json", useColour(out), t.Host
			return targets.whileLive(cmd, t, options.SaveTo, func(ctx context.Context, session live.Session) (*profile.Profile, error) {
				if keyboard := keyboardFor(out); keyboard != nil && !options.JSON {
					defer keyboard.Close()
					return top.Screen(ctx, keyboard, out, session, options)
				}
				return top.Summaries(ctx, out, session, options)
			})
		},
	}
	targets.add(cmd)
	targets.addHost(cmd)
	formatFlag(cmd, &format)
	durationFlag(cmd, &options.Interval, "interval", "i", "time between updates")
	cmd.Flags().IntVar(&options.Rows, "top", 5, "show up to `N` rows in each list of a plain summary")
	cmd.Flags().StringVarP(&options.SaveTo, "output", "o", "", "save the profile to `FILE` at the end, and on the key w")
	return cmd
}

// whileLive starts a session and hands it to use, with a context that ends when the target does,
// when -d has passed or on Ctrl-C. use stops the session, whose profile is saved if saveTo is set.
func (f *targetFlags) whileLive(cmd *cobra.Command, t target.Target, saveTo string,
	use func(context.Context, live.Session) (*profile.Profile, error),
) error {
	interrupted, release := interruptible(cmd)
	defer release()
	f.options.Live = true
	session, err := f.startSession(cmd, t)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(cmd.Context())
	defer end()
	go func() {
		f.await(interrupted, t, session.Done())
		end()
	}()
	p, err := use(ctx, session)
	if p == nil {
		return err
	}
	if err != nil {
		return f.abandon(interrupted, cmd, t, p.Target, errors.Join(err, saveProfile(interrupted, saveTo, p)))
	}
	command := endCommand(interrupted, p.Target)
	defer command.linger()
	warn(cmd, command.notes)
	p.Warnings = append(p.Warnings, command.notes...)
	if err := saveProfile(interrupted, saveTo, p); err != nil || !errors.As(command.status, new(diedOf)) {
		return err // the command's status is not ours
	}
	return command.status
}

// keyboardFor opens the terminal if a screen can be drawn on out. Standard input is left to a
// launched command.
func keyboardFor(out io.Writer) *os.File {
	info, err := os.Stdout.Stat()
	if piped := err == nil && info.Mode()&fs.ModeNamedPipe != 0; piped || !isTerminal(out) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	keyboard, _ := os.Open("/dev/tty")
	return keyboard
}
