package mapped_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ringtoll/ringtoll/mapped"
)

func Example() {
	dir, err := os.MkdirTemp("", "prices")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "prices")
	if err := os.WriteFile(path, []byte("tea 3\n"), 0o600); err != nil {
		log.Fatal(err)
	}

	prices, err := mapped.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer prices.Close()
	err = prices.View(func(data []byte) error {
		fmt.Printf("%s", data)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: tea 3
}
