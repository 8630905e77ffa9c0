package live

import "github.com/ringtoll/ringtoll/internal/profile"

// WithPrices returns a Session whose profiles also say where they were made, and at what prices.
func WithPrices(session Session, host profile.Host, prices profile.Prices) Session {
	return priced{session, host, prices}
}

type priced struct {
	Session
	host   profile.Host
	prices profile.Prices
}

func (s priced) Snapshot() (*profile.Profile, error) { return s.fill(s.Session.Snapshot()) }
func (s priced) Stop() (*profile.Profile, error)     { return s.fill(s.Session.Stop()) }

func (s priced) fill(p *profile.Profile, err error) (*profile.Profile, error) {
	if p != nil {
		p.Host, p.Prices = s.host, s.prices
	}
	return p, err
}
