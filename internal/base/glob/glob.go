// Package glob matches thread names, symbols and paths against the patterns that users type.
//
// Unlike path.Match, * also crosses slashes, and brackets are ordinary characters: names such
// as "kworker/0" and "vector<int>::operator[]" are full of both.
package glob

import "unicode/utf8"

// Match reports whether all of name matches pattern, where * is any text and ? any one character.
func Match(pattern, name string) bool {
	p, n := 0, 0
	afterStar, retryAt := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, retryAt = p, n
		case p < len(pattern) && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			p, n = p+1, n+size
		case p < len(pattern) && pattern[p] == name[n]:
			p, n = p+1, n+1
		case afterStar >= 0:
			_, size := utf8.DecodeRuneInString(name[retryAt:])
			retryAt += size
			p, n = afterStar, retryAt
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}
