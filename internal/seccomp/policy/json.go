package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
)

// MaxDepth is how deeply a file's arrays and objects may nest. A profile needs 5.
const MaxDepth = 32

// A Place is where in a file something is written.
type Place struct {
	Line int    `json:"line,omitempty"`
	Path string `json:"path,omitempty"`
}

func (p Place) String() string {
	if p.Path == "" {
		return fmt.Sprint("line ", p.Line)
	}
	return fmt.Sprintf("line %d (%s)", p.Line, p.Path)
}

// A value is JSON that remembers its place, which encoding/json's own decoding does not.
type value struct {
	parent   *value
	key      string // in the parent, if that is an object
	index    int    // in the parent
	line     int
	token    json.Token // the scalar, or the opening bracket
	children []*value
	// end is the offset that follows it in JSON. In YAML it is a node, and a root has a document.
	end            int64
	node, document *yaml.Node
}

func (v *value) place() Place { return Place{v.line, strings.TrimPrefix(v.path(), ".")} }

func (v *value) path() string {
	switch {
	case v.parent == nil:
		return ""
	case v.parent.token == json.Delim('['):
		return fmt.Sprintf("%s[%d]", v.parent.path(), v.index)
	}
	return fmt.Sprintf("%s.%.40s", v.parent.path(), v.key)
}

// member returns the value of a key, or nil.
func (v *value) member(key string) *value {
	if v != nil {
		for _, child := range v.children {
			if strings.EqualFold(child.key, key) && child.token != nil {
				return child
			}
		}
	}
	return nil
}

// anyMember is member, and also finds a null.
func (v *value) anyMember(key string) *value {
	if i := slices.IndexFunc(v.children, func(child *value) bool { return strings.EqualFold(child.key, key) }); i >= 0 {
		return v.children[i]
	}
	return nil
}

type scanner struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	line    int
}

func scan(text []byte) (*value, error) {
	s := scanner{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	s.decoder.UseNumber()
	root := &value{}
	if err := s.fill(root, 0); err != nil {
		return nil, err
	}
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, s.explain(errors.New("text follows the profile"))
	}
	return root, nil
}

func (s *scanner) next() (json.Token, error) {
	token, err := s.decoder.Token()
	if err != nil {
		return nil, s.explain(err)
	}
	s.advance(s.decoder.InputOffset())
	return token, nil
}

func (s *scanner) advance(offset int64) {
	s.line += bytes.Count(s.text[s.offset:offset], []byte("\n"))
	s.offset = offset
}

func (s *scanner) explain(err error) error {
	s.advance(s.decoder.InputOffset())
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the JSON ends early; the file may be cut short", s.line)
	}
	return fmt.Errorf("line %d: not valid JSON: %w", s.line, err)
}

func (s *scanner) fill(v *value, depth int) (err error) {
	if v.token, err = s.next(); err != nil {
		return err
	}
	v.line, v.end = s.line, s.offset
	if _, nested := v.token.(json.Delim); !nested {
		return nil
	}
	if depth == MaxDepth {
		return fmt.Errorf("line %d: nested too deeply: the limit is %d levels", s.line, MaxDepth)
	}
	for s.decoder.More() {
		child := &value{parent: v, index: len(v.children)}
		if v.token == json.Delim('{') {
			key, err := s.next()
			if err != nil {
				return err
			}
			child.key, _ = key.(string)
		}
		if err := s.fill(child, depth+1); err != nil {
			return err
		}
		v.children = append(v.children, child)
	}
	_, err = s.next()
	v.end = s.offset
	return err
}

// A reader takes typed values out of JSON and keeps the first error, so that its callers need
// not check each step. A nil value, which stands for an absent or null one, reads as empty.
type reader struct {
	err     error
	remarks []Remark
}

func (r *reader) fail(v *value, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%v: %s", v.place(), fmt.Sprintf(format, args...))
	}
}

func (r *reader) remark(v *value, format string, args ...any) {
	r.remarks = append(r.remarks, Remark{v.place(), fmt.Sprintf(format, args...)})
}

// object checks that v is an object with the required keys and no others but the optional ones.
func (r *reader) object(v *value, required []string, optional ...string) {
	if v == nil || r.err != nil {
		return
	}
	if v.token != json.Delim('{') {
		r.fail(v, "expected an object in { }")
		return
	}
	known := slices.Concat(required, optional)
	seen := make([]bool, len(known))
	for _, child := range v.children {
		i := slices.IndexFunc(known, func(key string) bool { return strings.EqualFold(key, child.key) })
		switch {
		case i < 0:
			r.fail(child, "unknown key %.40q%s", child.key, didYouMean(child.key, known))
			return
		case seen[i]:
			r.fail(child, "the key %q appears twice; keep one", known[i])
		case known[i] != child.key:
			r.remark(child, "write this key as %q: runc reads any letter case, but crun ignores all others", known[i])
		}
		seen[i] = true
	}
	for _, key := range required {
		if v.member(key) == nil {
			r.fail(v, "%q is missing", key)
		}
	}
}

func didYouMean(word string, known []string) string {
	// Of SCMP_CMP_NEQ's two neighbours, the first in the alphabet means the opposite.
	if names := suggest.Nearest(word, known); names != nil {
		return "; did you mean " + strings.Join(names, " or ") + "?"
	}
	return "; use one of " + strings.Join(known, ", ")
}

func (r *reader) list(v *value) []*value {
	if v == nil || r.err != nil {
		return nil
	}
	if v.token != json.Delim('[') {
		r.fail(v, "expected a list in [ ]")
		return nil
	}
	return v.children
}

func (r *reader) text(v *value) string {
	if v == nil {
		return ""
	}
	text, ok := v.token.(string)
	if !ok {
		r.fail(v, "expected a string in quotes")
	}
	return text
}

// word reads a string that must be one of known, and returns its index.
func (r *reader) word(v *value, what string, known []string) int {
	text := r.text(v)
	i := slices.Index(known, text)
	if i < 0 && r.err == nil {
		r.fail(v, "unknown %s %.40q%s", what, text, didYouMean(text, known))
	}
	return max(i, 0)
}

// words is word for a list, and returns the words themselves.
func (r *reader) words(v *value, what string, known []string) []string {
	var words []string
	for _, item := range r.list(v) {
		words = append(words, known[r.word(item, what, known)])
	}
	return words
}

func (r *reader) number(v *value, most uint64) uint64 {
	if v == nil {
		return 0
	}
	digits, _ := v.token.(json.Number)
	n, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil || n > most {
		r.fail(v, "expected a whole number from 0 to %d, in decimal and without quotes", most)
		return 0
	}
	return n
}
