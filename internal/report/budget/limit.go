package budget

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// A Limit is the most crossings that a key may count.
type Limit struct {
	Key    scope.Key
	Amount float64
	// Every, unless it is 0, makes the limit a rate: Amount in so long, on average over the scope.
	Every time.Duration
}

var (
	periods = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
		"min": time.Minute, "minute": time.Minute, "h": time.Hour, "hour": time.Hour,
	}
	periodNames = map[time.Duration]string{time.Millisecond: "/ms", time.Second: "/s", time.Minute: "/min", time.Hour: "/h"}
)

// Text writes the limit as a budget has it.
func (l Limit) Text() string { return formatNumber(l.Amount) + periodNames[l.Every] }

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func parseLimit(key scope.Key, text string) (limit Limit, err error) {
	amount, period, isRate := strings.Cut(text, "/")
	limit = Limit{Key: key, Every: periods[strings.ToLower(strings.TrimSpace(period))]}
	if isRate && limit.Every == 0 {
		return limit, fmt.Errorf("%q is not a rate; end it in /ms, /s, /min or /h", text)
	}
	limit.Amount, err = units.ParseNumber(amount)
	return limit, err
}

// ParsePer reads a number of units of work.
func ParsePer(text string) (float64, error) {
	n, err := units.ParseNumber(text)
	if err == nil && n == 0 {
		return 0, fmt.Errorf("the units of work must be above 0, not %s", text)
	}
	return n, err
}

// Allowed returns the highest count that keeps a limit, in a scope that lasted so long.
func (r *Rule) Allowed(l Limit, span time.Duration) int64 {
	allowed := l.Amount
	if l.Every > 0 {
		allowed *= float64(span) / float64(l.Every)
	} else if r.Per > 0 {
		allowed *= r.Per
	}
	const rounding = 1e-6 // 0.29 x 100 is a little under 29
	return int64(min(allowed+rounding, units.MaxNumber))
}
