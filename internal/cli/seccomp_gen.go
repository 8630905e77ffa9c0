package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/gen"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
	"github.com/spf13/cobra"
)

type genFlags struct {
	seccompFlags
	options                        gen.Options
	base, addTo, out, format, name string
}

func newSeccompGen() *cobra.Command {
	var f genFlags
	cmd := &cobra.Command{
		Use:   "gen [flags] PROFILE...",
		Short: "Write a least-privilege profile from saved recordings, or add them to one",
		Long: "Allow the recorded calls, those that the runtime needs and those that recordings miss. The profile\n" +
			"goes to standard output, and the reason for each call to standard error.",
		Example: "  ringtoll seccomp gen start.profile load.profile > app.json\n" +
			"  ringtoll seccomp gen --add-to app.json rotation.profile -o app.json\n" +
			"  ringtoll seccomp gen --log app.profile -o app.yaml\n" +
			"  ringtoll seccomp gen --base docker-default.json --cap docker app.profile > app.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("usage: %s; record one with `ringtoll profile -o PROFILE -- CMD`", cmd.UseLine())
			}
			baseFile, _ := seccomp.SplitPath(f.base)
			if err := checkOutputs(cmd, append([]string{baseFile}, args...)...); err != nil {
				return err
			}
			f.recordings = args
			w, err := f.completeOptions(cmd)
			if err != nil {
				return err
			}
			result, err := gen.Generate(w, f.options)
			if err != nil {
				return err
			}
			text, err := result.Encode()
			if err != nil {
				return err
			}
			if err = writeOutput(cmd, f.out, text); err == nil {
				fmt.Fprint(cmd.ErrOrStderr(), result.Reasons())
			}
			return err
		},
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.base, "base", "", "allow nothing that the profile in `FILE` does not")
	flags.StringVar(&f.addTo, "add-to", "", "write the profile in `FILE`, with the recorded calls that it lacks; -o may name the same file")
	flags.BoolVar(&f.options.LogOnly, "log", false, "deny nothing, and have the kernel log the calls that would be denied")
	flags.BoolVar(&f.options.NoNewPrivileges, "no-new-privs", false, "the container sets no_new_privs, so the runtime needs fewer calls")
	choiceFlag(cmd, &f.format, "format", "an OCI profile, or a Kubernetes SeccompProfile, as also for -o *.yaml", "json", "yaml")
	flags.StringVar(&f.name, "name", "", "the `NAME` of the SeccompProfile (default: the program's)")
	flags.StringVarP(&f.out, "output", "o", "", "write the profile to `OUT`, or with - to standard output")
	return cmd
}

func (f *genFlags) completeOptions(cmd *cobra.Command) (w *workload.Workload, err error) {
	for _, other := range []string{"base", "log", "no-new-privs", "format", "name"} {
		if f.addTo != "" && cmd.Flags().Changed(other) {
			return nil, fmt.Errorf("--add-to keeps all else of the profile as it is; leave out --%s", other)
		}
	}
	if f.options.LogOnly && f.base != "" {
		return nil, errors.New("--log lets every call through, and --base none that its profile denies; give one of them")
	}
	if f.options.Host, w, err = f.host(); err != nil {
		return nil, err
	}
	if f.options.Base, err = f.loadPolicy("--base", f.base); err != nil {
		return nil, err
	}
	if f.options.AddTo, err = f.loadPolicy("--add-to", f.addTo); err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(f.out))
	if f.format == "yaml" || !cmd.Flags().Changed("format") && (extension == ".yaml" || extension == ".yml" || f.name != "") {
		program := regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ToLower(w.Recordings[0].Target.Name), -1)
		f.options.ObjectName = cmp.Or(f.name, strings.Join(program, "-"), "app")
	}
	return w, nil
}

// loadPolicy returns nil for no path.
func (f *genFlags) loadPolicy(flag, path string) (*policy.Policy, error) {
	if path == "" {
		return nil, nil
	}
	source, err := seccomp.Load(path, f.options.Host)
	if err != nil {
		return nil, err
	}
	if source.Policy == nil {
		return nil, fmt.Errorf("%s is a compiled filter, and %s needs a JSON profile or a SeccompProfile", path, flag)
	}
	return source.Policy, nil
}
