package jinja

import (
	"strings"
	"testing"
)

// macros is a project that has nothing else.
type macros map[string]string

func (macros) This() string    { return "target" }
func (macros) Adapter() string { return "duckdb" }

func (macros) Relation(_ string, arguments []string) (string, bool) {
	return strings.Join(arguments, "."), true
}

func (macros) Var(name string) (string, bool) {
	expression, ok := map[string]string{"days": "3", "names": "['a', 'b']", "secret": ""}[name]
	return expression, ok
}

func (m macros) Macro(_, name string) (Macro, bool) {
	return Macro{Source: m[name], Branches: strings.Contains(m[name], "is_incremental")}, m[name] != ""
}

func (m macros) Dispatch(pkg, name string) (Macro, bool) { return m.Macro(pkg, "default__"+name) }

var someMacros = macros{
	"since":         "{% macro since(column, days=1) %}{% if is_incremental() %}{{ column }} > {{ -days }}{% else %}true{% endif %}{% endmacro %}",
	"plus":          "{% macro plus(a, b) %}{{ return(adapter.dispatch('plus', 'dbt')(a, b)) }}{% endmacro %}",
	"default__plus": "{% macro default__plus(a, b) -%} {{ a }} + {{ b }} {%- endmacro %}",
	"forever":       "{% macro forever() %}{{ forever() }}{{ forever() }}{% endmacro %}",
}

// readable spells each symbol out.
func readable(b *Branches, r *Rendering) string {
	return strings.Join(strings.Fields(symbolPattern.ReplaceAllStringFunc(r.SQL, func(text string) string {
		symbol, _ := b.Symbol(text)
		name := [...]string{"opaque", "variable", "clock", "fetched " + symbol.Text}[symbol.Kind]
		if symbol.Guarded {
			name += ", guarded"
		}
		if symbol.Altered {
			name += ", altered"
		}
		return "<" + name + ">"
	})), " ")
}

func TestRenderBranches(t *testing.T) {
	for _, test := range []struct{ source, compiled, incremental, full string }{
		{"{{ config(a=1) }}a {% if is_incremental() %}b{% elif 1 > 2 %}c{% else %}d{% endif %}", "", "a b", "a d"},
		{"a {%- if not is_incremental() -%} b {%- endif -%} c", "", "ac", "abc"},
		{"{{ ref('x') }} {{ source('s', 'y') }} {{ this if is_incremental() }}", "", "x s.y target", "x s.y"},
		{"{{ var('days') * 2 - 1 }} {{ var('other', 'z') | upper }} {{ var('secret', 1) }} {{ var('names') | join('+') }}", "", "5 Z <variable> a+b", "5 Z <variable> a+b"},
		{"{% for k, v in {'a': 1, 'b': 2}.items() %}{{ k ~ v }}{{ ',' if not loop.last }}{% endfor %}", "", "a1,b2", "a1,b2"},
		{"{{ since('t', days=var('days')) }} {{ dbt.plus(1, 'x') }}", "", "t > -3 1 + x", "true 1 + x"},
		{"{% set c = run_query('q ' ~ this)[0][0] if is_incremental() %}{% if c %}'{{ c }}'{% endif %}", "", "'<fetched q target, guarded>'", ""},
		{"{% if is_incremental() %}{{ run_query('q').rows[0][0] - delta }}{% endif %}", "", "<fetched q, altered>", ""},
		{"{{ run_started_at.strftime('%Y') }}", "", "<clock, altered>", "<clock, altered>"},
		{"{% if mystery %}{% set a = 1 %}{% endif %}{{ a }} {% if mystery %}b{% endif %}", "", "<opaque> <opaque>", "<opaque> <opaque>"},
		{"{% if mystery and is_incremental() %}b{% endif %}", "", "<opaque>", ""},
		{"x {% if target.name in ['dev', 'ci'] %}limit 1{% endif %}", "x limit 1", "x", "x"},
		// What dbt compiled fills in for a tag, unless the tag depends on the branch.
		{"select {{ star() }} from t where {{ since('t') }}", "select a, b from t where true", "select a, b from t where t > -1", "select a, b from t where true"},
		{"{% set f = odd(is_incremental()) %}select 1 where {{ f }}", "select 1 where true", "select 1 where <opaque>", "select 1 where <opaque>"},
	} {
		b, err := RenderBranches(test.source, Compiled{SQL: test.compiled}, someMacros)
		if err != nil {
			t.Fatalf("%s: %v", test.source, err)
		}
		if incremental, full := readable(b, b.Incremental), readable(b, b.Full); incremental != test.incremental || full != test.full {
			t.Errorf("%s\n got %q and %q\nwant %q and %q", test.source, incremental, full, test.incremental, test.full)
		}
	}
}

func TestRenderingMapsBack(t *testing.T) {
	const source = "a {%- if is_incremental() %} t > (max from {{ this }}) and {{ since('u') }}{% endif %}"
	b, err := RenderBranches(source, Compiled{}, someMacros)
	if err != nil {
		t.Fatal(err)
	}
	for rendered, want := range map[string]string{"(max from target)": "(max from {{ this }})", "u > -1": "{{ since('u') }}", "-1": ""} {
		start := strings.Index(b.Incremental.SQL, rendered)
		if span, ok := b.Incremental.Source(Span{start, start + len(rendered)}); ok != (want != "") || span.In(source) != want {
			t.Errorf("%q comes from %q (%t), want %q", rendered, span.In(source), ok, want)
		}
	}
}

func TestRenderBranchesGivesUp(t *testing.T) {
	for _, source := range []string{
		"{{ forever() }}",
		"{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}",
		"{% set a = 'xx' %}" + strings.Repeat("{% set a = a ~ a %}", 60),
		"{% if a %}",
	} {
		if _, err := RenderBranches(source, Compiled{}, someMacros); err == nil {
			t.Errorf("%.60s: no error", source)
		}
	}
}

func FuzzRenderBranches(f *testing.F) {
	for _, seed := range []string{
		"{{ }}{% set %}{% endset %}{% for %}{% endfor %}{% if %}{% endif %}", "{{ a. }}{{ {1} }}{{ a | }}{{ a is }}{{ f(,) }}{{ a[] }}{{ not in }}",
		"{% macro m(a, b=2) %}{{ a[b:] }}{% endmacro %}{{ m([1]) }}{% set a, b = 1, 2 %}{% call %}{% endcall %}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		b, err := RenderBranches(source, Compiled{SQL: source}, someMacros)
		if err != nil {
			return
		}
		for offset := range len(b.Incremental.SQL) {
			if at := b.Incremental.Near(offset); at < 0 || at > len(source) {
				t.Fatalf("offset %d maps to %d", offset, at)
			}
		}
	})
}
