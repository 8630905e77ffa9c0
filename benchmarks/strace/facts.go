package main

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A fact is a string, a constant's name or a number other than 0, whatever its base. The names of
// fields, comments, and the address of an exec's environment are none.
var (
	quoted  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	escape  = regexp.MustCompile(`\\(x[0-9a-f]{2}|[0-7]{1,3}|.)`)
	noFacts = regexp.MustCompile(`0x\w+ /\* \d+ vars? \*/|/\*.*?\*/|\w+=(?:[^>]|$)`)
	word    = regexp.MustCompile(`-?\w+(?:\.\d+)*`)
)

// spellings turn the ways in which the two write one fact into one way.
var spellings = []struct {
	pattern *regexp.Regexp
	respell func(groups []string) string
}{
	{regexp.MustCompile(`tv_sec=(\d+), tv_([un])sec=(\d+)`), func(g []string) string {
		digits := map[string]int{"u": 6, "n": 9}[g[2]]
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%s.%0*s", g[1], digits, g[3]), "0"), ".")
	}},
	{regexp.MustCompile(`(\d+)\*1024`), func(g []string) string { n, _ := strconv.Atoi(g[1]); return strconv.Itoa(n * 1024) }},
	{regexp.MustCompile(`inet_addr\("([^"]*)"\)|inet_pton\(AF_INET6, "([^"]*)"`), func(g []string) string { return g[1] + g[2] }},
	{regexp.MustCompile(`(FUTEX_\w+)_PRIVATE\b`), func(g []string) string { return g[1] + "|FUTEX_PRIVATE_FLAG" }},
	{regexp.MustCompile(`RLIM(?:64)?_INFINITY`), func([]string) string { return "UNLIMITED" }},
	{regexp.MustCompile(`\bunlimited\b`), func([]string) string { return "UNLIMITED" }},
	{regexp.MustCompile(`WIF\w+\(s\) && W\w+\(s\) ==`), func([]string) string { return "" }},
	// strace writes the signals of a set without SIG, and epoll's data both whole and as its low half.
	{regexp.MustCompile(`\bSIG([A-Z])`), func(g []string) string { return g[1] }},
	{regexp.MustCompile(`u32=\d+, u64=`), func([]string) string { return "" }},
	{regexp.MustCompile(`\[(\d+)-(\d+)\]`), func(g []string) string {
		first, _ := strconv.Atoi(g[1])
		last, _ := strconv.Atoi(g[2])
		var all []string
		for cpu := first; cpu <= last; cpu++ {
			all = append(all, strconv.Itoa(cpu))
		}
		return strings.Join(all, " ")
	}},
}

func facts(args string) (all []string) {
	for _, s := range spellings {
		args = s.pattern.ReplaceAllStringFunc(args, func(match string) string { return s.respell(s.pattern.FindStringSubmatch(match)) })
	}
	args = quoted.ReplaceAllStringFunc(args, func(text string) string {
		all = append(all, escape.ReplaceAllStringFunc(text[:len(text)-1], unescape))
		return " "
	})
	args = noFacts.ReplaceAllStringFunc(args, func(match string) string { return " " + match[strings.LastIndexAny(match, "=/")+1:] })
	for _, w := range word.FindAllString(args, -1) {
		if number, ok := new(big.Int).SetString(w, 0); ok {
			w = number.String()
		}
		if w != "0" && w != "NULL" && w == strings.ToUpper(w) {
			all = append(all, w)
		}
	}
	return all
}

func unescape(sequence string) string {
	code, err := strconv.ParseUint("0"+sequence[1:], 0, 8)
	if err == nil {
		return string([]byte{byte(code)})
	}
	text, _ := strconv.Unquote(`"` + sequence + `"`)
	return text
}

// missingFacts returns strace's facts that ringtoll lacks. A string may go on where strace cut it.
func missingFacts(theirs, ours string) []string {
	known := facts(ours)
	return slices.DeleteFunc(facts(theirs), func(fact string) bool {
		return slices.ContainsFunc(known, func(ours string) bool { return ours == fact || fact[0] == '"' && strings.HasPrefix(ours, fact) })
	})
}
