package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestArchitectureNamesEveryPackage(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string]string{}
	for line := range strings.Lines(string(page)) {
		if folder, rest, ok := strings.Cut(strings.TrimPrefix(line, "| `"), "` | "); ok {
			rows[folder] = rest
		}
	}
	err = fs.WalkDir(os.DirFS("../.."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		folder, below, _ := strings.Cut(filepath.Dir(path), "/")
		if row, ok := rows[folder]; !ok || below != "" && !strings.Contains(row, "`"+below+"`") {
			t.Errorf("docs/architecture.md does not list %s", filepath.Dir(path))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
