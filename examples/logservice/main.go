// Logservice takes JSON records by HTTP POST, and writes a debug line for each of their fields.
// Each line is a syscall, unless -batch is given. docs/tutorial.md finds and fixes that.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/batch"
)

const maxRecordBytes = 1 << 20

type service struct {
	debug    *log.Logger
	accepted func()
}

func (s *service) ingest(w http.ResponseWriter, r *http.Request) {
	var record map[string]any
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRecordBytes)).Decode(&record); err != nil {
		http.Error(w, "the body must be a JSON object: "+err.Error(), http.StatusBadRequest)
		return
	}
	for name := range record {
		s.debug.Printf("DEBUG parsed field %q", name)
	}
	w.WriteHeader(http.StatusNoContent)
	s.accepted()
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	logPath := flag.String("log", "debug.log", "file for the debug lines, which is overwritten")
	batched := flag.Bool("batch", false, "apply the fix: write the lines in batches")
	exitAfter := flag.Int64("exit-after", 0, "exit after this many records (0: run until interrupted)")
	flag.Parse()
	if err := run(*address, *logPath, *batched, *exitAfter); err != nil {
		fmt.Fprintln(os.Stderr, "logservice:", err)
		os.Exit(1)
	}
}

func run(address, logPath string, batched bool, exitAfter int64) (err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	file, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	var sink io.Writer = file
	if batched {
		batches := batch.NewWriter(file)
		defer func() { err = errors.Join(err, batches.Close()) }()
		sink = batches
	}

	ended, end := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer end()
	var records atomic.Int64
	s := &service{debug: log.New(sink, "", log.LstdFlags), accepted: func() {
		if records.Add(1) == exitAfter {
			end()
		}
	}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /ingest", s.ingest)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ended.Done():
		return server.Shutdown(context.Background())
	}
}
