// Package debuginfod fetches debug files from the servers in DEBUGINFOD_URLS. It shares its cache,
// and the variables that govern it, with gdb and elfutils.
package debuginfod

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// All downloads of one run together get totalTime, unless DEBUGINFOD_MAXTIME gives each its own.
const (
	totalTime = 20 * time.Second
	// A server that has not begun to answer by then is not asked again.
	answerTime = 5 * time.Second
	maxBytes   = 2 << 30
	// An empty file in the cache records that no server had the file, and is believed for so long.
	missLasts = 10 * time.Minute
)

// A Client is for one goroutine at a time.
type Client struct {
	servers          []string
	cache            string
	http             *http.Client
	timeLeft, ofEach time.Duration
	maxBytes         int64
}

// FromEnvironment returns a Client, which does nothing unless DEBUGINFOD_URLS is set.
func FromEnvironment() *Client {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(os.Getenv(name), 10, 64) // as elfutils does, nonsense counts as unset
		return max(n, 0)
	}
	c := &Client{
		timeLeft: totalTime, ofEach: time.Duration(number("DEBUGINFOD_MAXTIME")) * time.Second,
		maxBytes: cmp.Or(number("DEBUGINFOD_MAXSIZE"), maxBytes), cache: cacheDir(),
	}
	// Words such as "ima:enforcing" stand among the servers.
	c.servers = slices.DeleteFunc(strings.Fields(os.Getenv("DEBUGINFOD_URLS")), func(word string) bool { return strings.HasPrefix(word, "ima:") })
	if len(c.servers) > 0 {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.ResponseHeaderTimeout = cmp.Or(time.Duration(number("DEBUGINFOD_TIMEOUT"))*time.Second, answerTime)
		transport.DialContext = (&net.Dialer{Timeout: transport.ResponseHeaderTimeout}).DialContext
		c.http = &http.Client{Transport: transport}
	}
	return c
}

func cacheDir() string {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return dir
	}
	old := filepath.Join(os.Getenv("HOME"), ".debuginfod_client_cache")
	dir, err := os.UserCacheDir()
	if _, missing := os.Stat(old); missing == nil || err != nil {
		return old
	}
	return filepath.Join(dir, "debuginfod_client")
}

var errNotFound = errors.New("not found")

// Find returns the path of the debug file with a build id, or "" if there is none.
func (c *Client) Find(buildID string) (string, error) {
	if _, err := hex.DecodeString(buildID); c.http == nil || err != nil || buildID == "" {
		return "", nil //nolint:nilerr // no file has such an id
	}
	path := filepath.Join(c.cache, buildID, "debuginfo")
	if cached, err := os.Stat(path); err == nil && cached.Size() > 0 {
		return path, nil
	} else if err == nil && time.Since(cached.ModTime()) < missLasts || len(c.servers) == 0 {
		return "", nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	var failures []error
	for _, server := range slices.Clone(c.servers) {
		err := c.download(server, buildID, path)
		if err == nil {
			return path, nil
		}
		if !errors.Is(err, errNotFound) {
			failures = append(failures, err)
			c.servers = slices.DeleteFunc(c.servers, func(s string) bool { return s == server })
		}
	}
	if failures != nil {
		return "", failures[0]
	}
	return "", renameio.WriteFile(path, nil, 0o600)
}

func (c *Client) download(server, buildID, path string) error {
	began := time.Now()
	defer func() { c.timeLeft -= time.Since(began) }()
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.ofEach, c.timeLeft))
	defer cancel()
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server, "/")+"/buildid/"+buildID+"/debuginfo", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound, response.ContentLength > c.maxBytes:
		return errNotFound
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o400))
	if err != nil {
		return err
	}
	if _, err = io.Copy(pending, http.MaxBytesReader(nil, response.Body, c.maxBytes)); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s took too long; DEBUGINFOD_MAXTIME allows more seconds", request.URL.Host)
	} else if err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return errors.Join(err, pending.Cleanup())
}
