package rewrite

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// yamlEditor adds keys to YAML text in the style of their surroundings.
// The parser gives only the start of each node, so callers must parse the result and check it.
type yamlEditor struct {
	source     string
	lineStarts []int
	// step is the width of one level of indentation.
	step int
}

func newYAMLEditor(source string, document *yaml.Node) yamlEditor {
	lineStarts := []int{contentStart(source)}
	for i, r := range source {
		// These are the line breaks that the parser counts.
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", r) && !strings.HasPrefix(source[i:], "\r\n") {
			lineStarts = append(lineStarts, i+utf8.RuneLen(r))
		}
	}
	return yamlEditor{source: source, lineStarts: lineStarts, step: cmp.Or(indentationStep(document), 2)}
}

// indentationStep measures the first block mapping that is a value in another, and is 0 when there is none.
func indentationStep(node *yaml.Node) int {
	for i, child := range node.Content {
		if i%2 == 1 && isBlockMapping(node) && isBlockMapping(child) {
			return max(child.Content[0].Column-node.Content[i-1].Column, 0)
		}
		if step := indentationStep(child); step > 0 {
			return step
		}
	}
	return 0
}

func isBlockMapping(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle == 0 && len(node.Content) > 0
}

// yamlEntry finds a key that is written in the mapping itself. Without one, key is nil and value is an empty node.
func yamlEntry(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, &yaml.Node{}
}

// setFalse returns the edits that create the nested keys of path, with the value false, in a mapping that has a name.
// It returns none when the way leads through an alias.
func (y yamlEditor) setFalse(mapping *yaml.Node, path []string) []Edit {
	key, value := yamlEntry(mapping, path[0])
	if key == nil {
		return y.addAfterName(mapping, path)
	}
	for path = path[1:]; len(path) > 0; path = path[1:] {
		if value.Kind == yaml.ScalarNode {
			return y.replaceNull(mapping, key, value, path)
		}
		if value.Kind != yaml.MappingNode {
			return nil
		}
		innerKey, innerValue := yamlEntry(value, path[0])
		if innerKey == nil {
			return y.addFirst(key, value, path)
		}
		mapping, key, value = value, innerKey, innerValue
	}
	return nil
}

// addAfterName inserts beside the name because that line is unique, and far from what other patches change.
func (y yamlEditor) addAfterName(mapping *yaml.Node, path []string) []Edit {
	key, name := yamlEntry(mapping, "name")
	if key == nil {
		return nil
	}
	if isBlockMapping(mapping) {
		lastLine := name.Line
		if name.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			lastLine++
		}
		return y.addLines(lastLine, key.Column, path)
	}
	end := y.offset(name) + len(name.Value)
	if name.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		end += len(`""`)
	}
	return []Edit{{end, end, ", " + flowEntry(path)}}
}

func (y yamlEditor) addFirst(key, mapping *yaml.Node, path []string) []Edit {
	if isBlockMapping(mapping) {
		return y.addLines(key.Line, mapping.Content[0].Column, path)
	}
	if len(mapping.Content) > 0 {
		at := y.offset(mapping.Content[0])
		return []Edit{{at, at, flowEntry(path) + ", "}}
	}
	at := y.offset(mapping)
	at += strings.IndexByte(y.source[at:], '{') + 1
	return []Edit{{at, at, flowEntry(path)}}
}

func (y yamlEditor) replaceNull(parent, key, null *yaml.Node, path []string) []Edit {
	start := y.offset(null)
	removal := Edit{Start: len(strings.TrimRight(y.source[:start], " \t")), End: start + len(null.Value)}
	if isBlockMapping(parent) {
		return append([]Edit{removal}, y.addLines(key.Line, key.Column+y.step, path)...)
	}
	removal.Text = " {" + flowEntry(path) + "}"
	return []Edit{removal}
}

// addLines writes path in block style after a line, starting in a column. Both count from 1.
func (y yamlEditor) addLines(line, column int, path []string) []Edit {
	var text strings.Builder
	for depth, key := range path {
		text.WriteString("\n" + strings.Repeat(" ", column-1+depth*y.step) + key + ":")
	}
	end := len(y.source)
	if line < len(y.lineStarts) {
		end = len(strings.TrimSuffix(y.source[:y.lineStarts[line]-1], "\r"))
	}
	return []Edit{{end, end, text.String() + " false"}}
}

func flowEntry(path []string) string {
	return strings.Join(path, ": {") + ": false" + strings.Repeat("}", len(path)-1)
}

// offset turns a node's line and column, which counts characters, into bytes.
func (y yamlEditor) offset(node *yaml.Node) int {
	offset := y.lineStarts[min(node.Line, len(y.lineStarts))-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(y.source[offset:])
		offset += size
	}
	return offset
}
