package tracer

// Renew empties the resolver of all but the code of the live processes. Call it within Do.
func (t *Tracer) Renew() {
	t.resolver.Renew()
	for pid, p := range t.processes {
		p.space = t.resolver.NewSpace(pid)
		_ = p.space.Refresh() // one that has gone makes no more calls
	}
}
