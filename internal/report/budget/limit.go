package budget

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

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
	limit.Amount, err = parseNumber(amount)
	return limit, err
}

const maxNumber = 1e15 // counts up to here are exact in a float64

var number = regexp.MustCompile(`^\+?((?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?) ?([kKM]?)$`)

func parseNumber(text string) (float64, error) {
	text = strings.TrimSpace(text)
	m := number.FindStringSubmatch(text)
	if m == nil && strings.Contains(text, ",") {
		return 0, fmt.Errorf("the comma in %q could part thousands or decimals; write 1500, 1_500 or 1.5", text)
	} else if m == nil {
		return 0, fmt.Errorf("%q is not a number from 0 up, such as 0, 1_000 or 1e6", text)
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(m[1], "_", ""), 64)
	if scale := map[string]float64{"k": 1e3, "K": 1e3, "M": 1e6}[m[2]]; scale != 0 {
		n = math.Round(n*scale*1e6) / 1e6
	}
	if err != nil || n > maxNumber {
		return 0, fmt.Errorf("%s is too large; the most is 1e15", text)
	}
	return n, nil
}

// ParsePer reads a number of units of work.
func ParsePer(text string) (float64, error) {
	n, err := parseNumber(text)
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
	return int64(min(allowed+rounding, maxNumber))
}
