package rewrite

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const incrementalMacro = "is_incremental"

// mendUnitTests overrides is_incremental() with false in the named unit tests, as dbt demands once their model calls it.
// Tests of two models may share a name; "model.name" picks one of them.
func mendUnitTests(yamlSource string, names []string) (string, error) {
	document, want, err := readProperties(yamlSource)
	if err != nil {
		return "", fmt.Errorf("cannot read the unit tests: %w", err)
	}
	lacking, err := want.addOverrides(names)
	if err != nil {
		return "", err
	}
	if len(lacking) == 0 {
		return yamlSource, nil
	}

	editor := newYAMLEditor(yamlSource, document)
	var edits []Edit
	_, list := yamlEntry(document.Content[0], "unit_tests")
	for _, node := range list.Content {
		var test unitTest
		if node.Decode(&test) == nil && slices.Contains(lacking, test.qualifiedName()) {
			edits = append(edits, editor.setFalse(node, []string{"overrides", "macros", incrementalMacro})...)
		}
	}
	mended, err := Apply(yamlSource, edits)
	if err != nil || !want.isMeaningOf(mended) {
		return "", fmt.Errorf("cannot safely edit the unit test %s, whose YAML has shared anchors or an unusual layout; "+
			"add `overrides: {macros: {is_incremental: false}}` to it by hand", strings.Join(lacking, ", "))
	}
	return mended, nil
}

// properties is the whole meaning of a dbt properties file, with aliases and merge keys resolved.
type properties struct {
	UnitTests []unitTest     `yaml:"unit_tests"`
	Rest      map[string]any `yaml:",inline"`
}

type unitTest struct {
	Name, Model string
	Overrides   struct {
		Macros map[string]any
		Rest   map[string]any `yaml:",inline"`
	}
	Rest map[string]any `yaml:",inline"`
}

func (t unitTest) qualifiedName() string { return t.Model + "." + t.Name }

func readProperties(source string) (*yaml.Node, properties, error) {
	var document yaml.Node
	var meaning properties
	if err := yaml.Unmarshal([]byte(source), &document); err != nil {
		return nil, meaning, err
	}
	dropRepeatedKeys(&document)
	err := document.Decode(&meaning)
	return &document, meaning, err
}

// dropRepeatedKeys keeps the last of a mapping's equal keys, as dbt does. The decoder would refuse them.
func dropRepeatedKeys(node *yaml.Node) {
	for _, child := range node.Content {
		dropRepeatedKeys(child)
	}
	if node.Kind != yaml.MappingNode {
		return
	}
	seen := map[string]bool{}
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		key := node.Content[i].Value
		if seen[key] {
			node.Content = slices.Delete(node.Content, i, i+2)
		}
		seen[key] = true
	}
}

// addOverrides gives the named tests the override, and returns the qualified names of those that lacked it.
func (p properties) addOverrides(names []string) (lacking []string, err error) {
	for _, name := range names {
		found := false
		for i, test := range p.UnitTests {
			if name != test.Name && name != test.qualifiedName() {
				continue
			}
			found = true
			macros := test.Overrides.Macros
			if value, set := macros[incrementalMacro]; set {
				if !isFalse(value) {
					return nil, fmt.Errorf("the unit test %s overrides is_incremental with %v; set that to false", name, value)
				}
				continue
			}
			if macros == nil {
				macros = map[string]any{}
			}
			macros[incrementalMacro] = false
			p.UnitTests[i].Overrides.Macros = macros
			lacking = append(lacking, test.qualifiedName())
		}
		if !found {
			return nil, fmt.Errorf("the unit test %s is no longer in its file; run `dbt build` again", name)
		}
	}
	return lacking, nil
}

// isFalse also knows the spellings of YAML 1.1, which dbt reads.
func isFalse(value any) bool {
	text, _ := value.(string)
	return value == false || strings.EqualFold(text, "no") || strings.EqualFold(text, "off")
}

func (p properties) isMeaningOf(source string) bool {
	_, meaning, err := readProperties(source)
	if err != nil {
		return false
	}
	want, wantErr := yaml.Marshal(p)
	got, gotErr := yaml.Marshal(meaning)
	return wantErr == nil && gotErr == nil && bytes.Equal(want, got)
}
