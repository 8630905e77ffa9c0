package debuginfod

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestASilentServerIsAskedOnce(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		<-r.Context().Done()
	}))
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_TIMEOUT", "1")
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	c := FromEnvironment()
	_, first := c.Find("ab")
	if path, second := c.Find("cd"); first == nil || second != nil || path != "" || asked.Load() != 1 {
		t.Errorf("got %v, then %q and %v, after %d requests", first, path, second, asked.Load())
	}
}
