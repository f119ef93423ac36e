package telemetry

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
)

// origin is what dbt's comment, tag or labels say of a statement.
type origin struct {
	node        string // a unique id, as it is or as a label spells it
	model       string // a model's name, from a source that has no unique id
	environment string
	incremental bool
}

// originOf lets the comment win over the tag, and the tag over the labels.
func originOf(s *Statement, d *dialect.Dialect) (o origin) {
	scanner := parse.NewScanner(s.Text, d)
	t := scanner.NextOrComment()
	for ; t.Kind == parse.TokenComment; t = scanner.NextOrComment() {
		o.readJSON(t.Text)
	}
	if text := strings.TrimRight(s.Text[t.Start:], "; \t\r\n"); o.node == "" && strings.HasSuffix(text, "*/") {
		o.readJSON(text[max(strings.LastIndex(text, "/*"), 0):])
	}
	if strings.HasPrefix(s.Tag, "model.") {
		o.set("node_id", s.Tag)
	}
	o.readJSON(s.Tag)
	for _, label := range s.Labels {
		o.set(label.Key, label.Value)
	}
	return o
}

func (o *origin) readJSON(text string) {
	start := strings.IndexByte(text, '{')
	if start < 0 {
		return
	}
	gjson.Parse(text[start:]).ForEach(func(key, value gjson.Result) bool {
		o.set(key.Str, value.Str)
		return true
	})
}

func (o *origin) set(key, value string) {
	var to *string
	switch key {
	case "node_id":
		to = &o.node
	case "@@dbt_model_name":
		to = &o.model
	case "target_name":
		to = &o.environment
	case "@@dbt_materialized", "materialized":
		o.incremental = value == "incremental"
	}
	if to != nil && *to == "" {
		*to = value
	}
}

// asLabel spells a unique id as dbt does in a BigQuery job label.
func asLabel(uniqueID string) string {
	const maxLabel = 63
	label := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' {
			return c
		}
		return '_'
	}, strings.ToLower(uniqueID))
	return label[:min(len(label), maxLabel)]
}

// modelName returns the name in a unique id such as model.shop.orders or model.shop.orders.v2.
func modelName(uniqueID string) string {
	parts := strings.Split(uniqueID, ".")
	return parts[min(2, len(parts)-1)]
}
