package hot_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ringtoll/ringtoll/hot"
)

func ExampleCount() {
	c, err := hot.Count(func() {
		for range 3 {
			os.Getppid()
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Syscalls, c.ByName)
	// Output: 3 map[getppid:3]
}

func ExampleWriter() {
	w := hot.NewWriter(1 << 16)
	stop := w.DrainEvery(os.Stdout, time.Millisecond)

	_, _ = w.Write([]byte("order 1 filled\n")) // on the hot thread

	if err := stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("dropped:", w.Dropped())
	// Output:
	// order 1 filled
	// dropped: 0
}

func ExampleAlloc() {
	m, err := hot.Alloc(32 << 10)
	if err != nil {
		log.Fatal(err)
	}
	book := m.Bytes()
	book[20_000] = 1 // no page fault
	fmt.Println(len(book), m.Free())
	// Output: 32768 <nil>
}

func ExampleDeadline() {
	d := hot.NewDeadline(time.Now().Add(time.Millisecond), 1000)
	for !d.Expired() {
		hot.Pause()
	}
	fmt.Println("time is up")
	// Output: time is up
}

func ExamplePin() {
	go func() {
		thread, err := hot.Pin(3, "matcher")
		if err != nil {
			log.Fatal(err)
		}
		// The hot loop goes here.
		if err := thread.Unpin(); err != nil {
			log.Fatal(err)
		}
	}()
}
