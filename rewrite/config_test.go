package rewrite

import (
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

var mergeOnID = []Setting{{"materialized", "'incremental'"}, {"unique_key", "['id']"}}

// configured applies the settings, and puts a ^ at the end of the header.
func configured(source string, settings []Setting, options configOptions) (string, error) {
	tokens, err := jinja.Scan(source)
	if err != nil {
		return "", err
	}
	edits, headerEnd, err := configEdits(source, tokens, settings, options)
	if err != nil {
		return "", err
	}
	return Apply(source, append(edits, Edit{headerEnd, headerEnd, "^"}))
}

// sides splits a text in which «old→new» marks each change, and ^ the end of the header.
func sides(marked string) (before, after string) {
	for marked != "" {
		var kept, removed, added string
		kept, marked, _ = strings.Cut(marked, "«")
		removed, marked, _ = strings.Cut(marked, "→")
		added, marked, _ = strings.Cut(marked, "»")
		before, after = before+kept+removed, after+kept+added
	}
	return strings.ReplaceAll(before, "^", ""), after
}

const (
	newCall   = "{{ config(materialized='incremental', unique_key=['id']) }}"
	callAtEnd = "«→\n" + newCall + "\n»"
	inPlace   = "config(materialized=«'table'→'incremental', unique_key=['id']»)"
)

var configCases = map[string]string{
	"keywords":          "{{ config(tags=['a'], materialized=«'table'→'incremental', unique_key=['id']», schema='s') }}\n^\nselect 1 id\n",
	"existing key":      "{{ config(unique_key=«'a' ~ 'b'→['id']», materialized='«table→incremental»') }}\n^select 1 id",
	"quotes and spaces": `{{ config(materialized   = «"table"→"incremental", unique_key = ["id"]») }}` + "\n^select 1 id",
	"one per line":      "{{\n  config(\n    materialized=«'table'→'incremental',\n    unique_key=['id']»\n  )\n}}\n^select 1 id",
	"trailing commas":   "{{ config(\n\ttags='a',\n\n\tmaterialized=«'table'→'incremental',\n\tunique_key=['id']»,\n) }}\n^select 1 id",
	"leading commas":    "{{ config(\n    materialized=«'table'→'incremental'\n  , unique_key=['id']»\n  , tags='a'\n) }}\n^select 1 id",
	"dictionary":        `{{ config({"materialized": «"table"→"incremental", "unique_key": ["id"]», "meta": {"materialized": 1}}) }}` + "\n^select 1 id",
	"unpacked literal":  "{{ config(**{'materialized': «'table'→'incremental', 'unique_key': ['id']»}) }}\n^select 1 id",
	"no materialized":   "{{ config(tags='a'«→, materialized='incremental', unique_key=['id']») }}\n^select 1 id",
	"computed value":    "{{ config(materialized=«var('m', 'table') if true else 'view'→'incremental', unique_key=['id']») }}\n^select 1 id",
	"do":                "{%- do " + inPlace + " -%}\n^select 1 id",
	"set":               "{% set _ = " + inPlace + " %}\n^select 1 id",
	"several calls":     "{{ config(materialized='view') }}\n{{ config(materialized='«table→incremental»') }}\n{{ config(unique_key=«'a'→['id']») }}\n^select 1 id",
	"Jinja comment":     "{{ " + inPlace + " }}\n^{# {{ config(materialized='view') }} #}\n-- config(materialized='view')\nselect 1 id",
	"raw block":         "{{ " + inPlace + " }}\n^-- {% raw %}{{ config(materialized='view') }}{% endraw %}\nselect 1 id",
	"SQL comment":       "{{ config(materialized='view') }}\n-- {{ " + inPlace + " }} it's live\n^select 1 id",
	"block comment":     "/* a\n{{ " + inPlace + " }}\n*/\n^select 1 id",
	"long preamble":     "-- depends_on: {{ this }}\n{% set a %}\nselect\n{% endset %}\n{{ " + inPlace + " }} {# a\nb #}\n^select 1 id",
	"SQL on its line":   "{{ " + inPlace + " }} ^select 1 id",
	"block on its line": "{{ " + inPlace + " }} ^{% if true %}\nselect 1 id{% endif %}",
	"after the SQL":     "^select 1 id\n{{ " + inPlace + " }}\n",
	"after a macro":     "^{{ 'select' }}\n{{ " + inPlace + " }}\n1 id",
	"none":              "\uFEFF«→" + newCall + "\n»^-- a\nselect 1 id",
	"harmless branch":   "«→" + newCall + "\n^»{% if true %}{{ config(tags='a') }}{% endif %}\nselect 1 id",
	"earlier branch":    "{% if true %}{{ config(materialized='view') }}{% endif %}\n{{ " + inPlace + " }}\n^select 1 id",
	"branches":          "{% if true %}\n{{ config(materialized='table') }}\n{% else %}\n{{ config(materialized='view') }}\n{% endif %}\n^select 1 id\n" + callAtEnd,
	"later branch":      "{{ config(materialized='«table→incremental»') }}\n^{{ config(unique_key='a') if true }}\nselect 1 id -- a«→\n\n" + newCall + "»",
	"kwargs":            "{% set more = {'unique_key': 'a'} %}{{ config(materialized='«table→incremental»', **more) }}\n^select 1 id\n" + callAtEnd,
	"variable":          "{% set all = {'materialized': 'table'} %}\n{{ config(all) }}\n^select 1 id\n" + callAtEnd,
	"config.set":        "{{ config(tags='a') }}{% do config.set('materialized', 'table') %}\n^select 1 id\n" + callAtEnd,
	"call in a set":     "{% set a %}{{ config(materialized='table') }}{% endset %}\n^select 1 id\n" + callAtEnd,
	"local macro":       "{% macro m() %}{{ config(materialized='table') }}{% endmacro %}{{ config(tags='a') }}\n^select 1 id {{ m() }}\n" + callAtEnd,
}

func TestConfigEdits(t *testing.T) {
	for name, marked := range configCases {
		for _, ending := range []string{"\n", "\r\n"} {
			source, want := sides(strings.ReplaceAll(marked, "\n", ending))
			if got, err := configured(source, mergeOnID, configOptions{}); err != nil || got != want {
				t.Errorf("%s: %v\n got %q\nwant %q", name, err, got, want)
			}
		}
	}
}

func TestConfigEditsWhenMacrosMayConfigure(t *testing.T) {
	for _, marked := range []string{
		"^{{ settings() }}\nselect 1\n" + callAtEnd,
		"{{ config(materialized='«table→incremental»') }}\n^{{ settings() }}\n" + callAtEnd,
	} {
		source, want := sides(marked)
		if got, err := configured(source, mergeOnID, configOptions{macrosMayConfigure: true}); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestLongNewConfigCall(t *testing.T) {
	long := strings.Repeat("x", 70)
	got, err := configured(`{{ ref("a") }}`, []Setting{{"unique_key", `['"Id"', '` + long + `']`}, {"predicates", "none"}}, configOptions{})
	want := "{{\n    config(\n        unique_key=['\"Id\"', \"" + long + "\"],\n        predicates=none\n    )\n}}\n^{{ ref(\"a\") }}"
	if err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestConfigEditsDecline(t *testing.T) {
	if _, err := configured("select 1", []Setting{{"unique_key", "'a"}}, configOptions{}); err == nil || !strings.Contains(err.Error(), "unique_key") {
		t.Errorf("a broken value: got %v", err)
	}
	if _, err := configured("{% set config = 1 %}", mergeOnID, configOptions{macrosMayConfigure: true}); err == nil || !strings.Contains(err.Error(), "rename") {
		t.Errorf("a hidden config(): got %v", err)
	}
}
