package planner

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
)

func TestANameAlonePromisesNoStamp(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		node   manifest.Node
		column string
		want   *exact.Stamp
	}{
		{manifest.Node{Kind: manifest.Source}, "created_at", nil},
		{manifest.Node{Kind: manifest.Source, Loader: "fivetran"}, "updated_at", &exact.Stamp{Column: "updated_at"}},
		{manifest.Node{Kind: manifest.Source}, "_fivetran_synced", &exact.Stamp{Column: "_fivetran_synced"}},
		{manifest.Node{Kind: manifest.Source, Loader: "airbyte"}, "_fivetran_synced", &exact.Stamp{Column: "_fivetran_synced"}},
		{manifest.Node{Kind: manifest.Source, Loader: "Fivetran"}, "_FIVETRAN_SYNCED", &exact.Stamp{Column: "_FIVETRAN_SYNCED", Promised: true}},
		{manifest.Node{Kind: manifest.Source, Loader: "Stitch"}, "_sdc_batched_at", &exact.Stamp{Column: "_sdc_batched_at", Promised: true}},
		{manifest.Node{Kind: manifest.Source, Config: manifest.Config{Stamp: "seen"}}, "seen", &exact.Stamp{Column: "seen", Promised: true}},
		{manifest.Node{Kind: manifest.Model, Config: manifest.Config{Stamp: "seen"}}, "_fivetran_synced", nil},
	} {
		table := &rel.Table{Columns: []rel.TableColumn{{Name: c.column, Class: dialect.DuckDB.Classify("timestamp")}}}
		if diff := cmp.Diff(c.want, stampOf(&c.node, table)); diff != "" {
			t.Errorf("%s of a %v loaded by %q (-want +got):\n%s", c.column, c.node.Kind, c.node.Loader, diff)
		}
	}
}
