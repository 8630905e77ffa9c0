// Package termtext keeps untrusted names, paths and symbols from acting as anything but text.
package termtext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes what could drive a terminal, break a line or reorder the text around it.
func Text(s string) string {
	if !strings.ContainsFunc(s, isUnsafe) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case isUnsafe(r):
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

func isUnsafe(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }

// Lines is Text for a message of several lines.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Shell quotes s as one word of a command that a user may paste.
func Shell(s string) string {
	if bareWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Text(s), "'", `'\''`) + "'"
}
