package main

import (
	"bytes"
	"cmp"
	"log"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/uring"
)

const (
	maxClients       = 64
	pendingPerClient = 2
	bufferSize       = 32 << 10
	patience         = 10 * time.Second

	found    = "HTTP/1.0 200 OK\r\n\r\n"
	notFound = "HTTP/1.0 404 Not Found\r\n\r\n"
)

// A tag is a client's index times steps, plus the step that the operation is.
const (
	stepAccept = iota
	stepPause
	stepRequest
	stepOpen
	stepRead
	stepSendPart // chained to the next stepRead, which hears of its failure
	stepSendLast
	stepClose
	steps
)

type client struct {
	tag          uint64
	socket, file int // file is -1 until it is open
	buf          []byte
	filled       int
	offset       int64
	closing      int // closes that are pending
}

type server struct {
	ring          *uring.Ring
	listener, dir int
	memory        []byte
	clients       [maxClients]client
	idle          []*client
	accepting     bool
}

func newServer(ring *uring.Ring, listener, dir int) *server {
	s := &server{ring: ring, listener: listener, dir: dir, memory: make([]byte, maxClients*bufferSize)}
	for i := range s.clients {
		s.clients[i] = client{tag: uint64(i) * steps, buf: s.memory[i*bufferSize:][:bufferSize]}
		s.idle = append(s.idle, &s.clients[i])
	}
	return s
}

func (s *server) serve() error {
	results := make([]uring.Result, maxClients)
	for {
		if !s.accepting && len(s.idle) > 0 {
			s.accepting = true
			if err := s.ring.Accept(s.listener, stepAccept); err != nil {
				return err
			}
		}
		n, err := s.ring.Wait(results, 1)
		for _, result := range results[:n] {
			err = cmp.Or(err, s.advance(result))
		}
		if err != nil {
			return err
		}
	}
}

// advance queues what follows from one result.
func (s *server) advance(r uring.Result) error {
	c := &s.clients[r.Tag/steps]
	switch r.Tag % steps {
	case stepAccept:
		return s.accepted(r)
	case stepPause:
		s.accepting = false
	case stepRequest:
		return s.received(c, r)
	case stepOpen:
		if r.Err != nil {
			return s.sendLast(c, copy(c.buf, notFound))
		}
		c.file, c.filled = r.N, copy(c.buf, found)
		return s.read(c)
	case stepRead:
		return s.hasRead(c, r)
	case stepSendLast:
		return s.hangUp(c)
	case stepClose:
		if c.closing--; c.closing == 0 {
			s.idle = append(s.idle, c)
		}
	}
	return nil
}

func (s *server) accepted(r uring.Result) error {
	if r.Err != nil { // such as too many open files, which a retry at once would only meet again
		log.Print("accept: ", r.Err)
		return s.ring.Sleep(100*time.Millisecond, stepPause)
	}
	c := s.idle[len(s.idle)-1]
	s.idle, s.accepting = s.idle[:len(s.idle)-1], false
	*c = client{tag: c.tag, buf: c.buf, socket: r.N, file: -1}
	return s.receive(c)
}

func (s *server) receive(c *client) error {
	return cmp.Or(s.ring.Recv(c.socket, c.buf[c.filled:], c.tag+stepRequest), s.ring.Timeout(patience))
}

func (s *server) received(c *client, r uring.Result) error {
	if c.filled += r.N; r.N == 0 || c.filled == len(c.buf) {
		return s.hangUp(c)
	}
	request := c.buf[:c.filled]
	if !bytes.Contains(request, []byte("\r\n\r\n")) {
		return s.receive(c)
	}
	rest, isGet := bytes.CutPrefix(request, []byte("GET /"))
	name, _, _ := bytes.Cut(rest, []byte(" "))
	if !isGet || bytes.ContainsAny(name, "/\x00") || bytes.HasPrefix(name, []byte(".")) {
		return s.sendLast(c, copy(c.buf, notFound))
	}
	return s.ring.Open(s.dir, string(name), unix.O_RDONLY|unix.O_NOFOLLOW, 0, c.tag+stepOpen)
}

func (s *server) read(c *client) error {
	return s.ring.Read(c.file, c.buf[c.filled:], c.offset, c.tag+stepRead)
}

func (s *server) hasRead(c *client, r uring.Result) error {
	switch c.filled += r.N; {
	case r.Err != nil && c.offset == 0: // a directory
		return s.sendLast(c, copy(c.buf, notFound))
	case r.Err != nil:
		return s.hangUp(c)
	case c.filled < len(c.buf):
		return s.sendLast(c, c.filled)
	}
	c.offset, c.filled = c.offset+int64(r.N), 0
	return s.ring.Chain(func() error { return cmp.Or(s.send(c, len(c.buf), stepSendPart), s.read(c)) })
}

func (s *server) send(c *client, size int, step uint64) error {
	return cmp.Or(s.ring.Send(c.socket, c.buf[:size], c.tag+step), s.ring.Timeout(patience))
}

// sendLast is a chain of one, since a Send in a chain is never short.
func (s *server) sendLast(c *client, size int) error {
	return s.ring.Chain(func() error { return s.send(c, size, stepSendLast) })
}

func (s *server) hangUp(c *client) (err error) {
	for _, fd := range [...]int{c.socket, c.file} {
		if fd >= 0 {
			c.closing++
			err = cmp.Or(err, s.ring.CloseFD(fd, c.tag+stepClose))
		}
	}
	return err
}
