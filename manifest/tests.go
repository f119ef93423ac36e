package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A testNode is a data test on its way to the node that it tests.
type testNode struct {
	DataTest
	claim    claim
	generic  bool
	attached string // empty for sources, and before dbt 1.5
	subject  string // the test's model argument: Jinja that calls ref or source
	parents  value
}

// testRule says what a generic test proves when it passes.
type testRule struct {
	unique, notNull bool
	listArgument    string // names its columns, where column_name does not
}

var testRules = map[[2]string]testRule{
	{"", "unique"}:   {unique: true},
	{"", "not_null"}: {notNull: true},
	{"dbt_utils", "unique_combination_of_columns"}:               {unique: true, listArgument: "combination_of_columns"},
	{"dbt_expectations", "expect_compound_columns_to_be_unique"}: {unique: true, listArgument: "column_list"},
	{"dbt_expectations", "expect_column_values_to_be_unique"}:    {unique: true},
	{"dbt_expectations", "expect_column_values_to_not_be_null"}:  {notNull: true},
	{"dbt_constraints", "primary_key"}:                           {unique: true, notNull: true, listArgument: "column_names"},
	{"dbt_constraints", "unique_key"}:                            {unique: true, listArgument: "column_names"},
}

// decodeTest returns nil for a disabled test.
func decodeTest(e entry) *testNode {
	t := &testNode{}
	var metadata, config value
	for key, v := range e.body.members() {
		switch key {
		case "name":
			t.Name = v.text()
		case "original_file_path":
			t.Path = v.path()
		case "column_name":
			t.Column = v.text()
		case "attached_node":
			t.attached = v.text()
		case "depends_on":
			t.parents = v.get("nodes")
		case "test_metadata":
			metadata = v
		case "config":
			config = v
		}
	}
	enabled, strict := decodeTestConfig(config)
	if !enabled {
		return nil
	}
	if name := metadata.get("name").text(); name != "" {
		t.generic, t.Name, t.Namespace = true, name, metadata.get("namespace").text()
		t.decodeArguments(metadata.get("kwargs"), strict)
	}
	return t
}

// decodeTestConfig calls a test strict if one bad row anywhere fails the build.
func decodeTestConfig(config value) (enabled, strict bool) {
	enabled, strict = true, true
	for key, v := range config.members() {
		switch key {
		case "enabled":
			enabled = !v.isFalse()
		case "severity":
			strict = strict && strings.EqualFold(v.text(), "error")
		case "where":
			strict = strict && isBlank(v)
		case "error_if":
			strict = strict && isOneOf(v.text(), "!= 0", "<> 0", "> 0", ">= 1")
		case "fail_calc":
			strict = strict && isOneOf(v.text(), "count(*)")
		}
	}
	return enabled, strict
}

func isBlank(v value) bool { return strings.TrimSpace(v.text()) == "" }

// isOneOf compares SQL fragments, ignoring case and spaces.
func isOneOf(sql string, accepted ...string) bool {
	return slices.Contains(accepted, sql) || slices.ContainsFunc(accepted, func(other string) bool {
		return strings.EqualFold(strings.ReplaceAll(sql, " ", ""), strings.ReplaceAll(other, " ", ""))
	})
}

func (t *testNode) decodeArguments(arguments value, strict bool) {
	namespace := t.Namespace
	if namespace == "dbt" {
		namespace = ""
	}
	rule := testRules[[2]string{namespace, t.Name}]
	c := claim{notNull: rule.notNull, tested: true}
	var column string
	for key, v := range arguments.members() {
		switch key {
		case "model":
			t.subject = v.text()
		case "column_name":
			column = v.text() // unlike the node's column_name, this one has its quotes
		case "quote_columns":
			c.quoted = v.isTrue()
		case "where", "row_condition":
			strict = strict && isBlank(v)
		case rule.listArgument:
			c.columns = v.list()
		}
	}
	t.Column = cmp.Or(t.Column, column)
	if !strict || rule == (testRule{}) {
		return
	}
	if c.columns == nil && t.Column != "" {
		c.columns = []string{cmp.Or(column, t.Column)}
	}
	if rule.unique {
		c.keyOrigin = strings.TrimPrefix(namespace+"."+t.Name+" test", ".")
	}
	t.claim = c
}

func (m *Manifest) attachTest(t *testNode) {
	for _, id := range m.testedBy(t) {
		if node := m.Node(id); node != nil {
			node.DataTests = append(node.DataTests, t.DataTest)
			node.apply(t.claim)
		}
	}
}

var subjectCall = regexp.MustCompile(`\b(ref|source)\(\s*['"]([^'"]+)['"](?:\s*,\s*['"]([^'"]+)['"])?`)

// testedBy returns the ids of the nodes that a test is about. A generic test
// is about one, though it may read others, as relationships does.
func (m *Manifest) testedBy(t *testNode) []string {
	if t.attached != "" {
		return []string{t.attached}
	}
	parents := distinct(t.parents.list())
	if !t.generic || len(parents) < 2 {
		return parents
	}
	call := subjectCall.FindStringSubmatch(t.subject)
	if call == nil {
		return nil
	}
	return slices.DeleteFunc(parents, func(id string) bool {
		node := m.Node(id)
		return node == nil || !node.isNamedBy(call[1], call[2], call[3])
	})
}

// isNamedBy reports whether a call of ref or source with these arguments means n.
func (n *Node) isNamedBy(function, first, second string) bool {
	switch {
	case function == "source":
		return n.Kind == Source && n.SourceName == first && n.Name == second
	case second != "":
		return n.Kind != Source && n.Package == first && n.Name == second
	}
	return n.Kind != Source && n.Name == first
}

func (m *Manifest) attachUnitTest(body value) {
	// The model comes first; a test of several versions is listed once for each.
	node := m.Node(body.get("depends_on.nodes.0").text())
	if node == nil || body.get("config.enabled").isFalse() {
		return
	}
	node.UnitTests = append(node.UnitTests, UnitTest{
		Name:                 body.get("name").text(),
		Path:                 body.get("original_file_path").path(),
		OverridesIncremental: body.get("overrides.macros.is_incremental").boolean(),
	})
}
