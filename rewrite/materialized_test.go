package rewrite

import (
	"strings"
	"testing"
)

func TestOnlyATableBecomesIncremental(t *testing.T) {
	const branches = "{% if ci %}{{ config(materialized='view') }}{% else %}{{ config(materialized='table') }}{% endif %}"
	for _, c := range []struct {
		source, inherited, want string
		lost                    bool
	}{
		{source: "{{ config(materialized='table') }}", inherited: "{{ var('x') }}", want: "{{ config(materialized='incremental') }}"},
		{source: "{{ config(materialized='view' if a == 'table' else 'table') }}", want: "{{ config(materialized='view' if a == 'table' else 'incremental') }}"},
		{source: `{{ config({"materialized": "table" if (a if b else c) else "dynamic_table"}) }}`, want: `{{ config({"materialized": "incremental" if (a if b else c) else "dynamic_table"}) }}`},
		{source: "{{ config(materialized=var('m', 'table')) }}", want: "{{ config(materialized='incremental' if var('m', 'table') == 'table' else var('m', 'table')) }}"},
		{source: "{{ config(materialized=m or 'table') }}", want: "{{ config(materialized='incremental' if (m or 'table') == 'table' else (m or 'table')) }}"},
		{source: branches, want: strings.Replace(branches, "table", "incremental", 1)},
		{source: "{% if ci %}{{ config(materialized='view') }}{% endif %}", want: "{{ config(materialized='incremental') }}\n{% if ci %}{{ config(materialized='view') }}{% endif %}"},
		{inherited: "{{ 'view' if ci else 'table' }}", want: "{{ config(materialized='view' if ci else 'incremental') }}"},
		{inherited: "{% if a %} view {%- elif b -%} ephemeral {% else %}table{% endif %}\n", want: "{{ config(materialized='view' if a else 'ephemeral' if b else 'incremental') }}"},
		{inherited: "{{ var('prefix', '') }}table", want: "{{ config(materialized='incremental') }}", lost: true},
		{source: "{{ config(**settings) }}", inherited: "{{ var('m') }}", want: "{{ config(**settings) }}\nselect 1\n\n{{ config(materialized='incremental') }}", lost: true},
	} {
		editor, err := NewEditor(Model{Source: strings.TrimSpace(c.source + "\nselect 1"), Materialized: c.inherited})
		if err != nil {
			t.Fatal(err)
		}
		patch, err := editor.Convert(Plan{Settings: []Setting{{"materialized", "'incremental'"}}})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.TrimSuffix(patch.Files[0].After, "\nselect 1"); got != c.want || editor.LosesSwitch() != c.lost {
			t.Errorf("%s with %s:\ngot  %s, lost %t\nwant %s, lost %t", c.source, c.inherited, got, editor.LosesSwitch(), c.want, c.lost)
		}
	}
}
