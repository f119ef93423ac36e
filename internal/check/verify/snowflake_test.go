//go:build cgo

package verify

import (
	"context"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
)

// refresher takes the statements that the fake has no dynamic table for.
type refresher struct {
	warehouse.Warehouse
	statement string
}

func (r *refresher) Exec(_ context.Context, statement string) error {
	r.statement = statement
	return nil
}

func TestRefreshModeIsReadBack(t *testing.T) {
	session := warehousetest.Snowflake.Open(t)
	session.Run(t, `insert into SNOWFLAKE.MAIN.DYNAMIC_TABLES values
		('AXDEDUP', 'FULL', null), ('A_DEDUP', 'INCREMENTAL', null), ('B_DEDUP', 'ADAPTIVE', null), ('C_DEDUP', 'FULL', 'too complex')`)
	place := placeIn(warehousetest.Snowflake, session)
	for name, want := range map[string]string{"A_DEDUP": "", "B_DEDUP": "", "C_DEDUP": "Snowflake refreshes x in FULL mode, not incrementally."} {
		conn := &refresher{Warehouse: session.Warehouse}
		p := passOf(&scratch{Place: place, warehouse: conn})
		subject := &trial{result: &Result{}, parts: []*manifest.Node{{Name: "x", Alias: name, Config: manifest.Config{Materialized: "dynamic_table"}}}}
		p.refreshDynamicTables(t.Context(), subject)
		refreshed := conn.statement == "alter dynamic table "+p.scratch.path(name)+" refresh"
		if subject.broken != want || refreshed != (want == "") {
			t.Errorf("%s: fault %q after %q, want %q", name, subject.broken, conn.statement, want)
		}
	}
}

func passOf(s *scratch) *pass { return &pass{session: &session{scratch: s}} }
