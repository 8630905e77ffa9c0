// Package export serves a running session over HTTP: its totals as Prometheus metrics, and its
// stacks as a pprof profile. It keeps no history, and takes a snapshot only when asked.
package export

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ringtoll/ringtoll/internal/profile/live"
)

// Where things are served.
const (
	DefaultAddress = "127.0.0.1:9846"
	MetricsPath    = "/metrics"
	ProfilePath    = "/debug/pprof/profile"
)

const (
	// Each request holds a snapshot, so their number bounds the memory.
	mostScrapes  = 4
	mostProfiles = 4

	longestProfile = 5 * time.Minute
	clientPatience = 30 * time.Second
)

// Listen opens HOST:PORT, or a bare PORT on loopback.
func Listen(address string) (net.Listener, error) {
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("--listen %q is not an address; give HOST:PORT, such as %s", address, DefaultAddress)
	}
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; choose another port with --listen, or see who has it: ss -ltnp sport = :%s", address, port)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("port %s needs CAP_NET_BIND_SERVICE; choose one above 1023 with --listen", port)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("%s is not an address of this host; choose another with --listen", address)
	}
	return listener, err
}

// Announcement says where the metrics are, and warns if other hosts can reach them.
func Announcement(listener net.Listener) string {
	text := "serving http://" + listener.Addr().String() + MetricsPath
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		text += " beyond loopback: anyone who reaches it can read the target's stacks"
	}
	return text
}

// Serve answers requests until ctx ends.
func Serve(ctx context.Context, listener net.Listener, session live.Session) error {
	server := &http.Server{
		Handler:     newHandler(session),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: clientPatience, WriteTimeout: clientPatience, IdleTimeout: longestProfile,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func newHandler(session live.Session) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(session), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("GET "+MetricsPath, promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostScrapes}))
	mux.Handle("GET "+ProfilePath, &profileHandler{session: session, slots: make(chan struct{}, mostProfiles)})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "ringtoll export\n\n%s\n%s\n%[2]s?seconds=10\n", MetricsPath, ProfilePath)
	})
	return mux
}
