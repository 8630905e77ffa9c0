package main

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/ringtoll/ringtoll/internal/cli"
	"github.com/ringtoll/ringtoll/internal/cli/manual"
)

type file struct {
	path string
	mode fs.FileMode
	data []byte
}

// sharedFiles returns all but the binary, by their paths under a prefix such as /usr.
func sharedFiles(src source) ([]file, error) {
	root := cli.NewRoot()
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	if err != nil {
		return nil, err
	}
	files := []file{
		{"share/bash-completion/completions/ringtoll", 0o644, bash.Bytes()},
		{zshUpstream, 0o644, zsh.Bytes()},
		{"share/fish/vendor_completions.d/ringtoll.fish", 0o644, fish.Bytes()},
	}
	for name, page := range manual.ManPages(cli.NewRoot(), src.version, src.date) {
		files = append(files, file{"share/man/man1/" + name + ".gz", 0o644, compress(page)})
	}
	copies := map[string]string{
		"LICENSE":                                    "share/doc/ringtoll/copyright",
		"deploy/kubernetes/daemonset.yaml":           "share/ringtoll/daemonset.yaml",
		"deploy/grafana/ringtoll.json":               "share/ringtoll/dashboard.json",
		"CHANGELOG.md":                               "share/doc/ringtoll/CHANGELOG.md",
		"packaging/systemd/ringtoll-export@.service": "lib/systemd/system/ringtoll-export@.service",
		"packaging/prometheus/ringtoll.rules.yml":    "share/ringtoll/ringtoll.rules.yml",
	}
	tree := os.DirFS(src.dir)
	readme, _ := fs.Glob(tree, "README.md")
	pages, _ := fs.Glob(tree, "docs/*.md")
	for _, name := range append(readme, pages...) {
		copies[name] = "share/doc/ringtoll/" + name
	}
	for name, path := range copies {
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{path, 0o644, text})
	}
	return files, nil
}

// Debian's zsh does not look in the usual place under /usr.
const (
	zshUpstream = "share/zsh/site-functions/_ringtoll"
	zshDebian   = "share/zsh/vendor-completions/_ringtoll"
)

func under(dir string, files []file) []file {
	moved := make([]file, len(files))
	for i, f := range files {
		moved[i] = file{dir + "/" + f.path, f.mode, f.data}
	}
	return moved
}
