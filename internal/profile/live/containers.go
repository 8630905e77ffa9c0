package live

import (
	"sync"

	"github.com/ringtoll/ringtoll/internal/linux/container"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// WithContainers returns a Session whose profiles name the containers that their threads are in.
func WithContainers(session Session) Session { return &contained{Session: session} }

type contained struct {
	Session

	mu sync.Mutex
	// names has those of the last profile's containers that could be read, by id. A name outlives
	// its container for as long as a thread of it is listed.
	names map[string]string
}

func (s *contained) Snapshot() (*profile.Profile, error) { return s.fill(s.Session.Snapshot()) }
func (s *contained) Stop() (*profile.Profile, error)     { return s.fill(s.Session.Stop()) }

func (s *contained) fill(p *profile.Profile, err error) (*profile.Profile, error) {
	if p == nil {
		return nil, err
	}
	// A live process of each cgroup, or else 0.
	members := map[string]int{}
	for i := range p.Threads {
		if t := &p.Threads[i]; members[t.Cgroup] == 0 {
			if members[t.Cgroup] = 0; !t.Exited {
				members[t.Cgroup] = t.PID
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	names := map[string]string{}
	for cgroup, pid := range members {
		id := container.ID(cgroup)
		if id == "" {
			continue
		}
		name, known := s.names[id]
		if !known {
			name, known = container.Name(string(proc.Live), id, pid)
		}
		if known {
			names[id] = name
		}
		if p.Containers == nil {
			p.Containers = map[string]string{}
		}
		p.Containers[cgroup] = name
	}
	s.names = names
	return p, err
}
