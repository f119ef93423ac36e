package rewrite

import (
	"strings"
	"testing"
)

func TestMendUnitTests(t *testing.T) {
	const (
		list     = "unit_tests:\n"
		macros   = "\n      macros:\n        is_incremental: false"
		override = "«→\n    overrides:" + macros + "»"
	)
	for name, marked := range map[string]string{
		"block":          "\uFEFF" + list + "  - name: a # é" + override + "\n    # why\n    model: m\n  - name: b\n",
		"name last":      list + "  - description: |\n      name: a\n\n    name: 'a'" + override,
		"folded name":    list + "  - name: >-\n      a" + override + "\n    model: m\n",
		"wide indent":    list + "-   name: a«→\n    overrides:\n        macros:\n            is_incremental: false»\n    expect:\n        rows: []\n",
		"other override": list + "  - name: a\n    overrides: &unused # note«→" + macros + "»\n      vars: {x: .nan}\n",
		"other macro":    list + "  - name: a\n    overrides:\n      macros:«→\n         is_incremental: false»\n         now: x\n",
		"empty":          list + "  - name: a\n    overrides: # none«→" + macros + "»\n    model: m\n",
		"empty at end":   list + "  - name: a\n    overrides:«→" + macros + "»",
		"null":           list + "  - name: a\n    overrides:« null→" + macros + "»\n",
		"null macros":    list + "  - name: a\n    overrides:\n      macros:« ~→» # none«→\n        is_incremental: false»\n",
		"empty flow":     list + "  - name: a\n    overrides: {«→macros: {is_incremental: false}»}\n",
		"flow macros":    list + "  - name: a\n    overrides: {vars: {é: ü}, macros: { «→is_incremental: false, »now: x }}\n",
		"flow null":      list + "  - name: a\n    overrides: {macros: «null→{is_incremental: false}»}\n",
		"flow test":      "\uFEFFunit_tests: [{model: é, name: \"a\"«→, overrides: {macros: {is_incremental: false}}»}]",
		"already false":  list + "  - name: a\n    overrides: {macros: {is_incremental: no}}\n",
		"repeated key":   "version: 2\nversion: 2\n" + list + "  - name: a" + override + "\n",
		"other anchors":  list + "  - name: a" + override + "\n    given: &rows []\n  - name: b\n    given: *rows\n",
		"merge key":      "base: &base {model: m}\n" + list + "  - <<: *base\n    name: a" + override + "\n",
		"shared by both": list + "  - name: a\n    overrides: &o«→" + macros + "»\n      vars: {}\n  - name: a\n    overrides: *o\n",
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			source, want := sides(strings.ReplaceAll(marked, "\n", ending))
			if got, err := mendUnitTests(source, []string{"a"}); err != nil || got != want {
				t.Errorf("%s: %v\n got %q\nwant %q", name, err, got, want)
			}
		}
	}
}

func TestMendUnitTestsOfOneModel(t *testing.T) {
	source, want := sides("unit_tests:\n- {model: m, name: a}\n- {model: n, name: a«→, overrides: {macros: {is_incremental: false}}»}\n")
	if got, err := mendUnitTests(source, []string{"n.a"}); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestMendUnitTestsDeclines(t *testing.T) {
	for source, want := range map[string]string{
		"":                                      "no longer in its file",
		"unit_tests: [{name: b}]":               "no longer in its file",
		"unit_tests: [":                         "cannot read",
		"unit_tests: [{name: a, overrides: 1}]": "cannot read",
		"t: &t [{name: a}]\nunit_tests: *t":     "by hand",
		"unit_tests: [{name: a, overrides: {macros: {is_incremental: true}}}]":        "set that to false",
		"unit_tests: [{name: a, overrides: &o {vars: {}}}, {name: b, overrides: *o}]": "by hand",
		"unit_tests: [{name: b, overrides: &o {vars: {}}}, {name: a, overrides: *o}]": "by hand",
		"b: &b {overrides: {vars: {x: 1}}}\nunit_tests: [{<<: *b, name: a}]":          "by hand",
	} {
		if got, err := mendUnitTests(source, []string{"a"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("mendUnitTests(%q) = %q, %v; want an error with %q", source, got, err, want)
		}
	}
}
