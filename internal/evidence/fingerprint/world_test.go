//go:build cgo

package fingerprint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

type unit = []fingerprint.UnitColumn

var (
	byID       = unit{{Name: "id"}}
	byCustomer = unit{{Name: "customer"}}
	byMonth    = unit{{Name: "created", Truncate: "month"}}
)

// world is a table of orders that is changed and fingerprinted, build after build.
type world struct {
	*warehousetest.Session
	t         *testing.T
	spec      fingerprint.Spec
	snapshots []fingerprint.Snapshot
	// forgetful leaves Spec.Previous unset.
	forgetful bool
}

// newWorld has perDay orders on each of the first 100 days of 2024, so the last is 9 April. Order n is created on
// day n % 100. Those below 100 are created at noon, and the others in the morning. Ten customers share each day.
func newWorld(t *testing.T, s *warehousetest.Session, perDay int) *world {
	w := &world{Session: s, t: t}
	w.spec = fingerprint.Spec{
		Relation: s.CreateAs(t, "orders", fmt.Sprintf(`
			select id, id %% 1000 as customer, 10 as amount, created, created as updated, cast(created as date) as day
			from (select range as id, timestamp '2024-01-01 12:00' + to_days(cast(id %% 100 as int)) - to_seconds(id // 100) as created
			      from range(%d))`, 100*perDay)),
		Columns: []string{"id", "customer", "amount", "created", "updated", "day"},
		Times:   []string{"created", "updated", "day"},
		Views:   []fingerprint.View{{Unit: byID}},
	}
	return w
}

// build runs statements, separated by semicolons, in which T is the table, and takes a snapshot.
func (w *world) build(script string) fingerprint.Snapshot {
	w.t.Helper()
	for statement := range strings.SplitSeq(script, ";") {
		if strings.TrimSpace(statement) != "" {
			w.Run(w.t, strings.ReplaceAll(statement+" ", " T ", " "+w.Quote(w.spec.Relation)+" "))
		}
	}
	snapshot, err := fingerprint.Take(w.t.Context(), w.Warehouse, dialect.DuckDB, w.spec)
	if err != nil {
		w.t.Fatal(err)
	}
	if w.snapshots = append(w.snapshots, snapshot); !w.forgetful {
		w.spec.Previous = &snapshot
	}
	return snapshot
}

func (w *world) series() fingerprint.Series { return seriesOf(w.snapshots) }

func seriesOf(snapshots []fingerprint.Snapshot) (s fingerprint.Series) {
	for i := 1; i < len(snapshots); i++ {
		if change, ok := fingerprint.Compare(snapshots[i-1], snapshots[i]); ok {
			s.Add(change)
		}
	}
	return s
}

// arrive inserts n orders, from an id on, that were all created and last updated at one time.
func arrive(id, n int, at string) string {
	return fmt.Sprintf("insert into T select range, range %% 1000, 10, t, t, cast(t as date) from range(%d, %d), (select cast(%s as timestamp) as t);",
		id, id+n, at)
}
