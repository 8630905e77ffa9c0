package uring_test

import (
	"fmt"
	"log"
	"os"

	"github.com/ringtoll/ringtoll/uring"
)

// Three writes and a sync, queued together.
func Example() {
	f, err := os.CreateTemp("", "journal")
	if err != nil {
		log.Fatal(err)
	}
	defer os.Remove(f.Name())
	defer f.Close()

	ring, err := uring.New(8)
	if err != nil {
		log.Fatal(err)
	}
	defer ring.Close()
	if err := ring.Degraded(); err != nil {
		log.Print(err) // it still works, with a syscall for each operation
	}

	fd := int(f.Fd())
	for i, record := range []string{"one\n", "two\n", "six\n"} {
		if err := ring.Write(fd, []byte(record), int64(4*i), uint64(i)); err != nil {
			log.Fatal(err)
		}
	}
	if err := ring.Fsync(fd, 3); err != nil {
		log.Fatal(err)
	}

	results := make([]uring.Result, 8)
	n, err := ring.Wait(results, ring.Pending())
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results[:n] {
		fmt.Println(r.Tag, r.N, r.Err)
	}
	// Unordered output:
	// 0 4 <nil>
	// 1 4 <nil>
	// 2 4 <nil>
	// 3 0 <nil>
}
