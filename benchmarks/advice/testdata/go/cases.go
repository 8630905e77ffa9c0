package main

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"time"
)

// downstream asks a service for a few prices. The fix is a downstream that is quick.
func downstream() {
	for range 8 {
		reply := must(http.Get("http://" + address("PEER"))) // blamed: downstream
		must(io.ReadAll(reply.Body))
	}
}

// transport makes 32 requests at a time on the default Transport. The fix keeps as many connections.
func transport() {
	if fixed {
		http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 32
	}
	for range 120 {
		inParallel(32, func() {
			reply := must(http.Get("http://" + address("PEER"))) // blamed: transport
			must(io.ReadAll(reply.Body))
		})
	}
}

// walk lists a tree with filepath.Walk. The fix is WalkDir.
func walk() {
	for range 4 {
		if fixed {
			filepath.WalkDir("tree", func(string, fs.DirEntry, error) error { return nil })
		} else {
			filepath.Walk("tree", func(string, fs.FileInfo, error) error { return nil }) // blamed: walk
		}
	}
}

// quota computes on many goroutines. The fix is a GOMAXPROCS that matches the CPU quota.
func quota() {
	inParallel(16, func() {
		for range 80 {
			sha256.Sum256(body)
		}
	})
}

// zones loads a time zone for each record. The fix keeps it.
func zones() {
	var zone *time.Location
	for range 30_000 {
		if zone == nil || !fixed {
			zone = must(time.LoadLocation("America/New_York")) // blamed: zones
		}
		time.Unix(1e9, 0).In(zone).Hour()
	}
}
