package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/lint"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

func newSeccomp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seccomp",
		Short: "Make seccomp filters small, right and cheap",
		Long: "Write, check, compile, compare, price and try seccomp filters. A FILE is an OCI, Docker or Podman\n" +
			"profile, a container's config.json, a Kubernetes SeccompProfile, or a compiled filter.",
		Example: "  ringtoll profile -o app.profile -- ./app\n" +
			"  ringtoll seccomp gen app.profile > app.json\n" +
			"  ringtoll seccomp exec --audit app.json -- ./app",
	}
	cmd.AddCommand(newSeccompGen(), newSeccompLint(), newSeccompCompile(), newSeccompVerify(), newSeccompCost(), newSeccompExec())
	return cmd
}

// seccompFlags are what decides the meaning of a profile, and the recordings that go with it.
type seccompFlags struct {
	runtime, version, arch, kernel string
	caps, recordings               []string
}

func (f *seccompFlags) add(cmd *cobra.Command) {
	choiceFlag(cmd, &f.runtime, "runtime", "read profiles as this runtime does", string(policy.Runc), string(policy.Crun))
	cmd.Flags().StringVar(&f.version, "runtime-version", "", "the `VERSION` of runc, such as 1.1.5 (default: any since 1.1)")
	cmd.Flags().StringVar(&f.arch, "arch", "", "the machine's `ARCH`, x86_64 or arm64 (default: the recording's, or this one's)")
	cmd.Flags().StringSliceVar(&f.caps, "cap", nil, "the container's capabilities: `CAP`s, or docker, podman or all (default: none)")
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "the kernel `VERSION` for entries with minKernel (default: this one)")
}

func (f *seccompFlags) addRecordings(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVar(&f.recordings, "profile", nil, usage+" (repeatable)")
}

// host also loads the recordings, if there are any, since they say what the architecture is.
func (f *seccompFlags) host() (host policy.Host, w *workload.Workload, err error) {
	host = policy.ThisHost()
	host.Runtime = policy.Runtime(f.runtime)
	if host.Caps, err = policy.ParseCaps(f.caps); err != nil {
		return host, nil, fmt.Errorf("--cap: %w", err)
	}
	if f.version != "" && host.Runtime != policy.Runc {
		return host, nil, errors.New("--runtime-version is for runc; ringtoll does not tell crun's versions apart")
	}
	if f.version != "" {
		if host.Version, err = policy.ParseVersion(f.version); err != nil {
			return host, nil, fmt.Errorf("--runtime-version: %w", err)
		}
	}
	if f.kernel != "" {
		if host.Kernel, err = policy.ParseKernel(f.kernel); err != nil {
			return host, nil, fmt.Errorf("--kernel: %w", err)
		}
	}
	if f.arch != "" {
		if host.Native, err = policy.ParseNative(f.arch); err != nil {
			return host, nil, fmt.Errorf("--arch: %w", err)
		}
	}
	if w, err = workload.Load(f.recordings); err != nil || w == nil {
		return host, nil, err
	}
	if f.arch != "" && host.Native != w.Native {
		return host, nil, fmt.Errorf("%s was recorded on %v, whose calls are not those of %v; record there", f.recordings[0], w.Native, host.Native)
	}
	host.Native = w.Native
	return host, w, nil
}

func (f *seccompFlags) load(path string) (*seccomp.Source, *workload.Workload, error) {
	host, w, err := f.host()
	if err != nil {
		return nil, nil, err
	}
	source, err := seccomp.Load(path, host)
	return source, w, err
}

// loadAloud is load for the commands that would not otherwise say what they make of a doubtful profile.
func (f *seccompFlags) loadAloud(cmd *cobra.Command, path string) (*seccomp.Source, *workload.Workload, error) {
	source, w, err := f.load(path)
	if err == nil {
		for _, line := range lint.Doubts(source) {
			fmt.Fprintln(cmd.ErrOrStderr(), line)
		}
	}
	return source, w, err
}

// writeSeccompResult writes a result, and ends with status 1 if its answer is no.
func writeSeccompResult(w io.Writer, format string, result interface{ Text() string }, yes bool) (err error) {
	if format == "json" {
		err = termtext.WriteJSON(w, result)
	} else {
		_, err = io.WriteString(w, result.Text())
	}
	if err == nil && !yes {
		return exitStatus(statusNo)
	}
	return err
}
