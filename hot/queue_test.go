package hot_test

import (
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

func TestQueueIsFullAtItsSize(t *testing.T) {
	for size, holds := range map[int]int{-1: 2, 2: 2, 5: 8} {
		q := hot.NewQueue[int](size)
		for range 3 {
			pushed, popped := 0, 0
			for q.Push(pushed) {
				pushed++
			}
			for v, ok := q.Pop(); ok && v == popped; v, ok = q.Pop() {
				popped++
			}
			if pushed != holds || popped != holds {
				t.Errorf("size %d: %d pushed and %d popped, want %d", size, pushed, popped, holds)
			}
		}
	}
}

func TestQueueKeepsEachSendersOrder(t *testing.T) {
	type message struct{ sender, serial int }
	pkgtest.Property(t, 10, func(t *rapid.T) {
		const each = 1000
		q, next := hot.NewQueue[message](rapid.IntRange(1, 100).Draw(t, "size")), make([]int, rapid.IntRange(1, 4).Draw(t, "senders"))
		for sender := range next {
			go func() {
				for serial := range each {
					for !q.Push(message{sender, serial}) {
						runtime.Gosched()
					}
				}
			}()
		}
		for range each * len(next) {
			m, ok := q.Pop()
			for ; !ok; m, ok = q.Pop() {
				runtime.Gosched()
			}
			if m.serial != next[m.sender] {
				t.Fatalf("got %+v, want serial %d", m, next[m.sender])
			}
			next[m.sender]++
		}
	})
}
