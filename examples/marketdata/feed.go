package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"
)

type quote struct{ symbol, price uint32 }

const (
	quoteSize = 8 // as a datagram
	burstSize = 100
)

func appendQuote(b []byte, q quote) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, q.symbol), q.price)
}

// feed stands in for an exchange: it sends a burst of quotes every millisecond,
// and in the end prints how many.
func feed(r rung) error {
	send, err := r.publish()
	if err != nil {
		return err
	}
	random, burst, sent := rand.New(rand.NewPCG(1, 2)), make([]quote, burstSize), 0
	for began := time.Now(); time.Since(began) < *duration; time.Sleep(time.Millisecond) {
		for i := range burst {
			burst[i] = quote{symbol: random.Uint32N(symbols), price: random.Uint32N(1_000_000)}
		}
		if err := send(burst); err != nil {
			return err
		}
		sent += len(burst)
	}
	_, err = fmt.Println(sent)
	return err
}
