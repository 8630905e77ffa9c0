// Server answers HTTP on a unix socket in the current directory.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	http.HandleFunc("/mkdir", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Mkdir("made", 0o755)) })
	http.HandleFunc("/quit", func(http.ResponseWriter, *http.Request) { os.Exit(0) })
	log.Fatal(http.Serve(listener, nil))
}
