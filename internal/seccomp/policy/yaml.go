package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// mostValues bounds what a YAML file's aliases can grow to.
const mostValues = 1 << 19

var yamlKey = regexp.MustCompile(`(?im)^[ \t-]*["']?(apiVersion|kind|spec|defaultAction)["']?[ \t]*:`)

func isYAML(text []byte) bool {
	text = bytes.TrimSpace(text)
	return !bytes.HasPrefix(text, []byte("{")) && !bytes.HasPrefix(text, []byte("[")) && yamlKey.Match(text)
}

// scanYAML reads each document of a file as scan reads JSON.
func scanYAML(text []byte) (roots []*value, err error) {
	decoder, left := yaml.NewDecoder(bytes.NewReader(text)), mostValues
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, fmt.Errorf("not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		root := &value{document: &document}
		if err := root.fillFromYAML(document.Content[0], 0, &left); err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
}

func (v *value) fillFromYAML(node *yaml.Node, depth int, left *int) error {
	if v.line, v.node = node.Line, node; node.Alias != nil {
		node = node.Alias
	}
	if *left--; *left < 0 || depth > MaxDepth {
		return fmt.Errorf("line %d: nested too deeply, or too large once its aliases are expanded", v.line)
	}
	step := 1
	switch node.Kind {
	case yaml.MappingNode:
		v.token, step = json.Delim('{'), 2
	case yaml.SequenceNode:
		v.token = json.Delim('[')
	default:
		v.token = scalarToken(node)
	}
	for i := step - 1; i < len(node.Content); i += step {
		child := &value{parent: v, index: len(v.children)}
		if node.Kind == yaml.MappingNode {
			child.key = node.Content[i-1].Value
		}
		if err := child.fillFromYAML(node.Content[i], depth+1, left); err != nil {
			return err
		}
		v.children = append(v.children, child)
	}
	return nil
}

func scalarToken(node *yaml.Node) json.Token {
	var number uint64
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(node.Value, "true")
	case tag == "!!int" && node.Decode(&number) == nil:
		return json.Number(strconv.FormatUint(number, 10))
	}
	return node.Value
}

// yamlEntries spells entries as the operator takes them: their comments are YAML's own.
func yamlEntries(entries []Entry) (nodes []*yaml.Node, err error) {
	for _, entry := range entries {
		if slices.ContainsFunc(entry.Conditions, func(c Condition) bool { return max(c.Value, c.ValueTwo) > math.MaxInt64 }) {
			return nil, fmt.Errorf("a SeccompProfile cannot hold the test %s, whose value has its highest bit set", Describe(entry.Conditions, "and"))
		}
		node := &yaml.Node{}
		if err := node.Encode(ociEntryOf(entry)); err != nil {
			return nil, err
		}
		node.HeadComment = entry.Comment
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func encodeYAML(documents ...any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}
