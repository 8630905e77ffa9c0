package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Extended returns the text that f was parsed from, with more entries at the end of its list. All
// else stays: Docker's selectors, the rest of a config.json, a YAML file's comments and other documents.
func (f *File) Extended(entries []Entry) ([]byte, error) {
	switch {
	case len(entries) == 0:
		return f.text, nil
	case f.written.node != nil:
		return f.extendedYAML(entries)
	}
	list := f.written.anyMember("syscalls")
	var items []string
	for _, entry := range entries {
		if f.Name != "" {
			entry.Comment = "" // a SeccompProfile has none
		}
		item, _ := json.MarshalIndent(ociEntryOf(entry), f.indentation(list), f.indentUnit()) // strings and numbers cannot fail
		items = append(items, "\n"+f.indentation(list)+string(item))
	}
	added := strings.Join(items, ",")
	splice := func(from, to int64, text string) ([]byte, error) {
		return slices.Concat(f.text[:from], []byte(text), f.text[to:]), nil
	}
	switch {
	case list == nil:
		end := f.written.children[len(f.written.children)-1].end
		return splice(end, end, `, "syscalls": [`+added+"]")
	case list.token == nil:
		return splice(list.end-int64(len("null")), list.end, "["+added+"]")
	case len(list.children) == 0:
		return splice(list.end-1, list.end-1, added)
	}
	end := list.children[len(list.children)-1].end
	return splice(end, end, ","+added)
}

// indentUnit is what the file's second line starts with.
func (f *File) indentUnit() string {
	_, rest, _ := bytes.Cut(f.text, []byte("\n"))
	return cmp.Or(string(rest[:len(rest)-len(bytes.TrimLeft(rest, " \t"))]), "  ")
}

// indentation is that of the items of a list, which may be nil.
func (f *File) indentation(list *value) (text string) {
	for ; list != nil; list = list.parent {
		text += f.indentUnit()
	}
	return text
}

func (f *File) extendedYAML(entries []Entry) ([]byte, error) {
	added, err := yamlEntries(entries)
	if err != nil {
		return nil, err
	}
	spec, list := f.written.node, f.written.anyMember("syscalls")
	if spec.Alias != nil || spec.Anchor != "" || list != nil && (list.node.Alias != nil || list.node.Anchor != "") {
		return nil, fmt.Errorf("%v: an anchor shares this profile's list with another; write it out", f.written.place())
	}
	if list == nil {
		list = &value{node: &yaml.Node{}}
		spec.Content = append(spec.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "syscalls"}, list.node)
	}
	node := list.node
	node.Kind, node.Tag, node.Value, node.Style, node.Content = yaml.SequenceNode, "", "", 0, append(node.Content, added...)
	var documents []any
	for _, root := range f.roots {
		documents = append(documents, root.document)
	}
	return encodeYAML(documents...)
}
