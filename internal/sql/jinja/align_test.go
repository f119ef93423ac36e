package jinja

import (
	"strings"
	"testing"
)

func TestAlignmentFindsTheSource(t *testing.T) {
	// Brackets mark the rendered span. An empty want means that no part of the source renders exactly that.
	for _, c := range []struct{ name, source, rendered, want string }{
		{"plain text", "select a\r\nfrom t", "select a\n[from t]", "from t"},
		{"after a byte order mark", "\uFEFFselect a from t", "select [a] from t", "a"},
		{"ending in a tag", "{{ config(a=1) }} select * from {{ ref('t') }}", "select * [from db.t]", "from {{ ref('t') }}"},
		{"a table before a branch that was taken", "from {{ ref('t') }} {% if x %}where a{% endif %}", "from [db.t] where a", "{{ ref('t') }}"},
		{"before a branch that was not", "from t where a > {{ n }} {% if x %}limit 1{% endif %}", "[from t where a > 5]", "from t where a > {{ n }}"},
		{"past a loop", "select {% for c in cs %}{{ c }},{% endfor %} z from t", "select a, b, z [from t]", "from t"},
		{"trimmed", "select\n{{- ' a' -}}\n, b from t", "select a, b [from t]", "from t"},
		{"inside a loop", "{% for t in ts %}select * from {{ t }}{% endfor %}", "select * [from a]", ""},
		{"part of a macro's output", "{{ body() }}", "select * [from a]", ""},
		{"one of two tags", "where {{ a }} {{ b }}", "where [x] y", ""},
		{"text that a macro repeats", "{{ a() }} from t {{ b() }}", "x [from t] y from t z", ""},
		{"another template altogether", "select a from t", "select [b] from u", ""},
	} {
		start, end := strings.Index(c.rendered, "["), strings.Index(c.rendered, "]")-1
		tokens, err := Scan(c.source)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if span, ok := Align(c.source, tokens, strings.NewReplacer("[", "", "]", "").Replace(c.rendered), Span{}).Source(Span{start, end}); ok {
			got = span.In(c.source)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNearLooksInsideBlocks(t *testing.T) {
	const source = "select\n{% for c in cs %}\n  {{ c }},\n  rank() over (order by x),\n{% endfor %}\n1"
	const rendered = "select a, rank() over (order by x), 1"
	tokens, _ := Scan(source)
	if got := Align(source, tokens, rendered, Span{}).Near(strings.Index(rendered, "rank")); got != strings.Index(source, "rank") {
		t.Errorf("got %q", source[got:])
	}
}
