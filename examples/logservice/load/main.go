// Load posts records to logservice over one connection, once the service is up.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"syscall"
	"time"
)

const patience = time.Minute

func main() {
	address := flag.String("to", "127.0.0.1:8080", "the service's address")
	records := flag.Int("n", 5000, "records to post")
	fields := flag.Int("fields", 30, "fields in each record")
	flag.Parse()
	if err := run("http://"+*address+"/ingest", *records, *fields); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(url string, records, fields int) error {
	record := map[string]int{}
	for i := range fields {
		record[fmt.Sprint("field", i)] = i
	}
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	client := &http.Client{Timeout: patience}
	giveUp := time.Now().Add(patience)
	for sent := 0; sent < records; {
		reply, err := client.Post(url, "application/json", bytes.NewReader(body))
		if sent == 0 && errors.Is(err, syscall.ECONNREFUSED) && time.Now().Before(giveUp) {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if err != nil {
			return err
		}
		reply.Body.Close()
		if reply.StatusCode != http.StatusNoContent {
			return fmt.Errorf("the service answered %s", reply.Status)
		}
		sent++
	}
	return nil
}
