package batch_test

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/ringtoll/ringtoll/batch"
)

func ExampleNewWriter() {
	w := batch.NewWriter(os.Stdout, batch.Delay(50*time.Millisecond))
	logger := slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	for id := range 3 {
		logger.Info("served", "request", id)
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// level=INFO msg=served request=0
	// level=INFO msg=served request=1
	// level=INFO msg=served request=2
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func ExampleDropWhenFull() {
	w := batch.NewWriter(os.Stdout, batch.Limit(16), batch.DropWhenFull())
	fmt.Fprintln(w, "short")
	fmt.Fprintln(w, "a record that can never fit")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("dropped:", w.Dropped())
	// Output:
	// short
	// dropped: 1
}
