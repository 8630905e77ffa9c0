package bench

import (
	"encoding/binary"
	"math/rand/v2"
)

const lineSize = 64

// A chain is the user work of the indirect rows: a cycle of cache lines in
// which each holds the offset of the next. The order is random and each load
// waits for the last, so no prefetcher hides a miss.
type chain struct {
	mem   []byte
	links int
	at    uint32
}

// newChain links the given number of lines of mem; place gives the offset of each.
func newChain(mem []byte, links int, place func(i int) int) *chain {
	order := rand.New(rand.NewPCG(1, 2)).Perm(links)
	for i, link := range order {
		binary.LittleEndian.PutUint32(mem[place(link):], uint32(place(order[(i+1)%links])))
	}
	return &chain{mem, links, uint32(place(0))}
}

// packedChain links every line of mem.
func packedChain(mem []byte) *chain {
	return newChain(mem, len(mem)/lineSize, func(i int) int { return i * lineSize })
}

// walk goes round once.
func (c *chain) walk() { c.follow(c.links) }

//go:noinline
func (c *chain) follow(n int) {
	at, mem := c.at, c.mem
	for range n {
		at = binary.LittleEndian.Uint32(mem[at:])
	}
	c.at = at
}
