package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestWriteIsWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link), Check(link)); err != nil {
		t.Fatal(err)
	}
	holds := func(want string) {
		t.Helper()
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		info, err := os.Stat(path)
		if string(got) != want || len(entries) != 2 || err != nil || info.Mode() != 0o600 {
			t.Errorf("the file holds %q, want %q; its directory holds %v (%v)", got, want, entries, err)
		}
	}
	failure := errors.New("halfway")
	err := Write(t.Context(), link, func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<16))
		return errors.Join(err, failure)
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	holds("old")
	if err := WriteBytes(t.Context(), link, []byte("new")); err != nil {
		t.Fatal(err)
	}
	holds("new")
}

func TestDevicesAreWrittenAndNotReplaced(t *testing.T) {
	if !isStream(os.DevNull) {
		t.Fatal("a rename would replace the device")
	}
	if err := errors.Join(Check(os.DevNull), WriteBytes(t.Context(), os.DevNull, []byte("x"))); err != nil {
		t.Error(err)
	}
}
