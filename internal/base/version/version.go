// Package version says which ringtoll this is.
package version

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

// The packaging command sets these through the linker.
var release, commit string

// Info identifies a build. Commit is empty if the build did not record it.
type Info struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Modified bool   `json:"modified"` // the tree had uncommitted changes
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get describes the running program.
func Get() Info {
	info := Info{Version: "devel"}
	if release != "" {
		info = Info{Version: release, Commit: commit, Modified: strings.HasSuffix(release, ".dirty")}
	} else if build, ok := debug.ReadBuildInfo(); ok {
		info = fromBuild(build)
	}
	info.Go, info.Platform = runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH
	return info
}

var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})`)

func fromBuild(build *debug.BuildInfo) Info {
	info := Info{Version: "devel"}
	if v, ok := strings.CutPrefix(build.Main.Version, "v"); ok {
		info.Version = v
	}
	// A build from the module cache has no repository, but its version may name the commit.
	if match := pseudoVersion.FindStringSubmatch(info.Version); match != nil {
		info.Commit = match[1]
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	return info
}

// String gives three lines, without a final newline.
func (i Info) String() string {
	source := i.Commit
	if source == "" {
		source = "not recorded; build in a git clone with -buildvcs=true"
	} else if i.Modified {
		source += ", with uncommitted changes"
	}
	return fmt.Sprintf("ringtoll %s\ncommit %s\n%s %s", i.Version, source, i.Go, i.Platform)
}
