package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestFromBuild(t *testing.T) {
	dirty := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}}
	for want, build := range map[string]debug.BuildInfo{
		"ringtoll devel\ncommit not recorded;":                              {Main: debug.Module{Version: "(devel)"}},
		"ringtoll 1.2.3+dirty\ncommit abc, with uncommitted changes\n":      {Main: debug.Module{Version: "v1.2.3+dirty"}, Settings: dirty},
		"ringtoll 0.0.0-20260102030405-0123456789ab\ncommit 0123456789ab\n": {Main: debug.Module{Version: "v0.0.0-20260102030405-0123456789ab"}},
	} {
		if got := fromBuild(&build).String(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
