package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func get(url string) (status int, body []byte, err error) {
	response, err := (&http.Client{Timeout: testenv.Patience}).Get(url)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func TestServesInEveryMode(t *testing.T) {
	dir, data := t.TempDir(), make([]byte, 3<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	files := map[string][]byte{"empty": nil, "small": data[:100], "exact": data[:bufferSize-len(found)], "large": data}
	for name, contents := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), contents, 0o600))
	}
	if err := errors.Join(err, os.Mkdir(filepath.Join(dir, "sub"), 0o700), os.Symlink("small", filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	for mode := range modes {
		t.Run(mode, func(t *testing.T) {
			cmd := exec.Command(testenv.Go(t, "."), "-listen", "127.0.0.1:0", "-dir", dir, "-mode", mode)
			out, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			testenv.Start(t, cmd)
			var address string
			if _, err := fmt.Fscanf(out, "listening on %s", &address); err != nil {
				t.Fatal(err)
			}
			var clients sync.WaitGroup
			for i := range maxClients + 10 {
				name := []string{"empty", "small", "exact", "large", "absent", "sub", "link", "sub/../small"}[i%8]
				clients.Go(func() {
					want, exists := files[name]
					status, body, err := get("http://" + address + "/" + name)
					if err != nil || !bytes.Equal(body, want) || exists != (status == http.StatusOK) {
						t.Errorf("%s: status %d, %d bytes, %v", name, status, len(body), err)
					}
				})
			}
			clients.Wait()
		})
	}
}
