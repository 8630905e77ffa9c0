package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// A source is the tree that a release is built from.
type source struct {
	dir, commit, version string
	date                 time.Time
}

func describe(dir string) (source, error) {
	git := func(args ...string) (string, error) {
		return output(exec.Command("git", append([]string{"-C", dir}, args...)...))
	}
	head, err := git("log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil {
		return source{}, err
	}
	src := source{dir: dir}
	var seconds int64
	if _, err := fmt.Sscan(head, &src.commit, &seconds); err != nil {
		return source{}, err
	}
	src.date = time.Unix(seconds, 0).UTC()
	changes, err := git("status", "--porcelain", "--untracked-files=no")
	description, _ := git("describe", "--tags", "--long", "--match=v[0-9]*") // fails before the first tag
	src.version = versionOf(src, description, changes != "")
	return src, err
}

var described = regexp.MustCompile(`^v([0-9A-Za-z.+-]+)-(\d+)-g[0-9a-f]+$`)

// versionOf returns a version that dpkg sorts in the order of history.
func versionOf(src source, description string, dirty bool) string {
	version, tagged := "0.0.0", false
	if match := described.FindStringSubmatch(description); match != nil {
		// To dpkg, 1.0~rc1 comes before 1.0, and 1.0-rc1 after it.
		version, tagged = strings.ReplaceAll(match[1], "-", "~"), match[2] == "0"
	}
	if !tagged || dirty {
		version += fmt.Sprintf("+git%s.%.7s", src.date.Format("20060102150405"), src.commit)
	}
	if dirty {
		version += ".dirty"
	}
	return version
}
