package budget

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/base/userfile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// The version of the file format, and its limits.
const (
	version    = 1
	maxBytes   = 256 << 10
	maxNesting = 8
)

// Load reads a budget file.
func Load(path string) ([]Rule, error) {
	data, err := userfile.File(path, maxBytes)
	if err != nil {
		return nil, err
	}
	rules, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}

func at(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

func parse(data []byte) ([]Rule, error) {
	root, err := document(withPlainSpaces(userfile.Text(data)))
	if err != nil {
		return nil, err
	}
	top, err := entries(root, "a budget", "version: 1 and rules:")
	if err != nil {
		return nil, err
	}
	// A newer file may have keys that this version does not know, so its number comes first.
	for _, e := range top {
		if e.name == "version" {
			if err := checkVersion(e.value); err != nil {
				return nil, err
			}
		}
	}
	if err := onlyKnown(top, "version", "rules"); err != nil {
		return nil, err
	}
	for _, e := range top {
		if e.name == "rules" {
			return parseRules(e.value)
		}
	}
	return nil, at(root, "the budget has no rules; list them under rules")
}

var tabIndent = regexp.MustCompile(`(?m)^\t+`)

// withPlainSpaces undoes what editors and web pages do to the spaces that YAML depends on.
func withPlainSpaces(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	if bytes.Contains(text, []byte("\n ")) {
		return text // beside spaces, a tab's width is anyone's guess
	}
	return tabIndent.ReplaceAllFunc(text, func(tabs []byte) []byte { return bytes.Repeat([]byte("  "), len(tabs)) })
}

func document(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the budget is empty; --write-budget starts one")
		case errors.Is(err, io.EOF):
			return root, checkNesting(root, 1)
		case err != nil:
			return nil, explainSyntax(err)
		case len(doc.Content) == 0 || doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, at(doc.Content[0], "a second YAML document begins; put all rules in one")
		default:
			root = doc.Content[0]
		}
	}
}

func explainSyntax(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(text, "anchor"), strings.Contains(text, "alphabetic or numeric"):
		text += `; put quotes around a glob that begins with *, as in "*-worker"`
	case strings.Contains(text, "cannot start any token"), strings.Contains(text, "tab character"):
		text += "; indent with spaces, not tabs, and leave out any ``` lines"
	}
	return errors.New(text)
}

func checkNesting(node *yaml.Node, depth int) error {
	if depth > maxNesting {
		return at(node, "nested more than %d levels deep", maxNesting)
	}
	for _, child := range node.Content {
		if err := checkNesting(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func checkVersion(node *yaml.Node) error {
	switch n, err := units.ParseNumber(node.Value); {
	case err == nil && n > version:
		return at(node, "the budget has version %s, and this ringtoll reads version %d; use a newer ringtoll", node.Value, version)
	case err != nil || n != version:
		return at(node, "version must be %d", version)
	}
	return nil
}

// An entry is one key of a mapping. Its name is the key in lower case.
type entry struct {
	name       string
	key, value *yaml.Node
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func entries(node *yaml.Node, what, example string) (list []entry, err error) {
	if node = resolved(node); node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return nil, at(node, "%s needs keys with values, such as %s", what, example)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		e := entry{strings.ToLower(strings.TrimSpace(resolved(pair[0]).Value)), pair[0], resolved(pair[1])}
		if first, twice := lines[e.name]; twice {
			return nil, at(e.key, "%s was given on line %d already", e.name, first)
		}
		lines[e.name], list = e.key.Line, append(list, e)
	}
	return list, nil
}

func onlyKnown(list []entry, known ...string) error {
	for _, e := range list {
		if slices.Contains(known, e.name) {
			continue
		}
		if _, err := parseKey(e.name); err == nil {
			return at(e.key, "%s is a limit, and belongs under a rule's max", e.name)
		}
		return at(e.key, "unknown key %q%s", e.key.Value, hintOr(e.name, known, "the keys here are "+strings.Join(known, ", ")))
	}
	return nil
}

// parseRules takes a list of rules, or a mapping from their names.
func parseRules(node *yaml.Node) (rules []Rule, err error) {
	var list []entry
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		for i, item := range node.Content {
			list = append(list, entry{key: &yaml.Node{Value: fmt.Sprint("rule ", i+1), Line: item.Line}, value: item})
		}
	} else if list, err = entries(node, "rules", "- name: hot path"); err != nil {
		return nil, err
	}
	if len(list) > scope.Max {
		return nil, at(list[scope.Max].key, "a budget has at most %d rules", scope.Max)
	}
	for _, e := range list {
		rule := Rule{Name: resolved(e.key).Value}
		if err := rule.parse(e.value); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(rules, func(other Rule) bool { return other.Name == rule.Name }) {
			return nil, at(e.key, "two rules are named %q", rule.Name)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (r *Rule) parse(node *yaml.Node) error {
	list, err := entries(node, "a rule", "name: and max:")
	if err == nil {
		err = onlyKnown(list, "name", "thread", "in", "after", "per", "except", "max")
	}
	if err != nil {
		return err
	}
	var limits []entry
	for _, e := range list {
		switch {
		case e.name == "max":
			limits, err = entries(e.value, "max", "syscalls: 0")
		case e.name == "except" && e.value.Kind == yaml.SequenceNode:
			for i := 0; i < len(e.value.Content) && err == nil; i++ {
				err = withText(e.name, e.value.Content[i], r.AddExceptions)
			}
		default:
			err = withText(e.name, e.value, func(text string) error { return r.set(e.name, text) })
		}
		if err != nil {
			return err
		}
	}
	if limits == nil {
		return at(node, "the rule limits nothing; give it a max")
	}
	for _, e := range limits {
		key := resolved(e.key).Value
		if _, err := parseKey(key); err != nil {
			return at(e.key, "%w", err)
		}
		if err := withText(e.name, e.value, func(text string) error { return r.addLimit(key, text) }); err != nil {
			return err
		}
	}
	return nil
}

// withText hands a single value to use, and puts the line on its error.
func withText(name string, node *yaml.Node, use func(string) error) error {
	value := resolved(node)
	if value.Kind != yaml.ScalarNode || value.Tag == "!!null" || strings.TrimSpace(value.Value) == "" {
		return at(node, "%s needs one value", name)
	}
	if err := use(strings.TrimSpace(value.Value)); err != nil {
		return at(node, "%w", err)
	}
	return nil
}

func (r *Rule) set(name, text string) (err error) {
	switch name {
	case "name":
		r.Name = text
	case "thread":
		r.Thread = text
	case "in":
		r.In = text
	case "after":
		r.After, err = parseWarmUp(text)
	case "per":
		r.Per, err = ParsePer(text)
	case "except":
		err = r.AddExceptions(text)
	}
	return err
}

// parseWarmUp takes a bare number as seconds, as the flags do.
func parseWarmUp(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.NewReplacer(" ", "", "_", "").Replace(text))
	if seconds, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled = formatNumber(seconds) + "s"
	}
	after, err := time.ParseDuration(spelled)
	if err != nil || after < 0 {
		return 0, fmt.Errorf("%q is not a time, such as 500ms, 10s or 2m", text)
	}
	return after, nil
}
