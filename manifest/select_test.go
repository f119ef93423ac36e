package manifest

import (
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	m := loadManifest(t, shopManifest)
	// app.orders -> stg_orders -> orders_v2 -> revenue; regions -> orders_v2; rates -> revenue
	for _, tt := range []struct{ include, exclude, want string }{
		{"", "", "rates orders_v2 revenue stg_orders regions ORDERS_RAW"},
		{"", "package:this", "rates"},
		{"orders", "", "orders_v2"},
		{"orders.v2", "", "orders_v2"},
		{"orders_v2", "", "orders_v2"},
		{"orders.v1", "", ""},
		{"model.shop.revenue", "", "revenue"},
		{"shop.marts", "", "orders_v2 revenue"},
		{"marts.finance.*", "", "revenue"},
		{"*stg_*", "", "stg_orders"},
		{"tag:dai*", "tag:staging", "orders_v2"},
		{"path:models/marts", "", "orders_v2 revenue"},
		{`.\models\marts\finance\`, "", "revenue"},
		{"models/**/*.sql", "", "orders_v2 stg_orders"},
		{"models/marts/schema.yml", "", "orders_v2"},
		{"models/mart", "", ""},
		{"stg_orders.sql file:regions", "", "stg_orders regions"},
		{"+orders", "", "orders_v2 stg_orders regions ORDERS_RAW"},
		{"1+orders+", "", "orders_v2 revenue stg_orders regions"},
		{"source:app.orders+2", "source:app", "orders_v2 stg_orders"},
		{"@regions", "resource_type:source", "rates orders_v2 revenue stg_orders regions"},
		{"tag:daily,config.materialized:view rates", "", "rates stg_orders"},
		{"revenue,rates,rates", "", ""},
	} {
		t.Run(tt.include+" - "+tt.exclude, func(t *testing.T) {
			selection, err := m.Select([]string{tt.include}, []string{tt.exclude})
			must(t, err)
			var got []string
			for _, node := range m.Nodes {
				if selection.Has(node.UniqueID) {
					got = append(got, node.Alias)
				}
			}
			equal(t, strings.Join(got, " "), tt.want)
		})
	}
}

func TestSelectReportsUnmatchedTerms(t *testing.T) {
	selection, err := loadManifest(t, shopManifest).Select([]string{"orders ordres+", "tag:weekly"}, []string{"orders", "nothing"})
	must(t, err)
	equal(t, selection.Unmatched, []string{"ordres+", "tag:weekly"})
}

func TestBadSelectors(t *testing.T) {
	m := loadManifest(t, shopManifest)
	for term, cause := range map[string]string{
		"state:modified": `"state" is not supported`, "tag:": "missing", "+": "missing", "orders,": "missing",
		"@orders+": "drop the trailing +", "path:models/[a": "malformed",
	} {
		_, err := m.Select([]string{term}, nil)
		failsWith(t, err, term, cause)
		_, err = m.Select(nil, []string{term})
		failsWith(t, err, term, cause)
	}
}
