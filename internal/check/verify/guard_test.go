//go:build cgo

package verify

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
)

// TestGuard has dbt apply each dialect's rules to the statements of testdata/statements.txtar.
func TestGuard(t *testing.T) {
	t.Parallel()
	type statement struct {
		Dialect, SQL string
		FromHook     bool
		admitted     bool
	}
	var statements []statement
	rules, lists := map[string]guardRules{}, dbttest.ReadTxtar(t, "testdata/statements.txtar")
	known := map[*dialect.Dialect][]string{dialect.DuckDB: {"cast", "lateral", "own_macro"}}
	for _, d := range dialect.All() {
		rules[d.Name] = guard{Place{Dialect: d, Database: "my-db", Schema: "scratch"}, []string{"m"}, []string{"m"}, suspects{[]string{"bump"}, []string{"bumping"}, known[d]}}.rules()
		names := strings.NewReplacer("OWN", d.QuotePath("my-db", "scratch", "m"), "SCRATCH", d.QuotePath("my-db", "scratch"), "¶", "\n", "␍", "\r")
		for line := range strings.Lines(lists["all"] + lists[d.Name]) {
			sql := names.Replace(strings.TrimSpace(line[1:]))
			statements = append(statements, statement{d.Name, sql, false, line[0] == '+'}, statement{d.Name, sql, true, line[0] != '-'})
		}
	}
	literal := func(value any) string {
		text, err := json.Marshal(value)
		must(t, err)
		return "fromjson(" + jinja.Quote(string(text)) + ")"
	}
	p := dbttest.NewProject(t, dbttest.Files{"macros/guard.sql": guardMacros + `
{% macro judge() %}
  {% set rules = ` + literal(rules) + ` %}
  {% for s in ` + literal(statements) + ` %}
    {% set objections = [] %}
    {% set own = dict(rules[s.Dialect], admitted=rules[s.Dialect].admitted_from_hook) if s.FromHook else rules[s.Dialect] %}
    {% for each in incrementalize_split(s.SQL, own) %}
      {% do objections.append(incrementalize_objection(each.code, own)) %}
    {% endfor %}
    {{ print('objections: ' ~ objections | select | list) }}
  {% endfor %}
{% endmacro %}`})
	answers := strings.Split(p.Dbt("run-operation", "judge"), "objections: ")[1:]
	if len(answers) != len(statements) {
		t.Fatalf("%d answers for %d statements", len(answers), len(statements))
	}
	for i, s := range statements {
		if strings.HasPrefix(answers[i], "[]") != s.admitted {
			t.Errorf("%+v met %s", s, answers[i])
		}
	}
}
