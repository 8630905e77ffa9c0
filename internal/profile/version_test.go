package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"
)

// The samples are real recordings, of a Go service that logs and of a Python one that waits for a
// peer. They must never be recorded anew.
func TestEachVersionOpensWhole(t *testing.T) {
	for n := 1; n <= formatVersion; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) { opensWhole(t, fmt.Sprintf("testdata/v%d.profile", n)) })
	}
}

func opensWhole(t *testing.T, path string) {
	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, err := Decode(saved)
	if err != nil {
		t.Fatal(err)
	}
	var again bytes.Buffer
	if err := Encode(&again, p); err != nil {
		t.Fatal(err)
	}
	was, is := fields(t, saved), fields(t, again.Bytes())
	delete(was, ".version")
	if len(was) < 1000 {
		t.Fatalf("the sample has only %d values", len(was))
	}
	for path, value := range was {
		if kept, ok := is[path]; !ok || kept != value {
			t.Fatalf("%s was %v and is now %v", path, value, kept)
		}
	}
}

// fields returns every value in a saved profile, by its path.
func fields(t *testing.T, saved []byte) map[string]any {
	var top any
	data, err := decompress(saved)
	if err == nil {
		err = json.Unmarshal(data, &top)
	}
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, inner := range value {
				walk(path+"."+name, inner)
			}
		case []any:
			for i, inner := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), inner)
			}
		default:
			values[path] = value
		}
	}
	walk("", top)
	return values
}
