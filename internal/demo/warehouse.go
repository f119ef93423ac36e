//go:build cgo

package demo

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed" // for sourcesSQL
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
)

// HasWarehouse is false in a build without cgo, which cannot embed DuckDB.
const HasWarehouse = true

//go:embed sources.sql
var sourcesSQL string

// buildTables loads the sources as they stand at a moment, and runs the SQL that dbt compiled on them.
func (s *Shop) buildTables(ctx context.Context, now time.Time) error {
	manifest, err := readArtifact(manifestFile)
	if err != nil {
		return err
	}
	return s.execute(ctx, s.loadSQL(now)+s.modelsSQL(gjson.GetBytes(manifest, "nodes")))
}

func (s *Shop) loadSQL(now time.Time) string {
	return fmt.Sprintf("set variable opened = timestamp '%s';\nset variable now = timestamp '%s';\n%s",
		s.lastBuild.AddDate(0, 0, -shopDays).Format(time.DateTime), now.Format(time.DateTime), sourcesSQL)
}

// modelsSQL builds each seed and model after its parents.
func (s *Shop) modelsSQL(manifestNodes gjson.Result) string {
	var script strings.Builder
	unbuilt := manifestNodes.Map()
	var build func(id gjson.Result)
	build = func(id gjson.Result) {
		node := unbuilt[id.String()]
		delete(unbuilt, id.String())
		for _, parent := range node.Get("depends_on.nodes").Array() {
			build(parent)
		}
		relation, query := node.Get("relation_name"), node.Get("compiled_code")
		switch node.Get("config.materialized").String() {
		case "seed":
			file := filepath.Join(s.Dir, node.Get("original_file_path").String())
			fmt.Fprintf(&script, "create or replace table %s as from read_csv(%s, header = true);\n", relation, dialect.DuckDB.Literal(file))
		case "view":
			fmt.Fprintf(&script, "create or replace view %s as (\n%s\n);\n", relation, query)
		case "table", "incremental":
			fmt.Fprintf(&script, "create or replace table %s as (\n%s\n);\n", relation, query)
		}
	}
	for _, id := range manifestNodes.Get("@keys").Array() {
		build(id)
	}
	return script.String()
}

// execute attaches the file, since the driver cannot open every path, and lets go of it afterwards.
func (s *Shop) execute(ctx context.Context, script string) error {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	attach := "attach " + dialect.DuckDB.Literal(filepath.Join(s.Dir, databaseFile)) + " as bookshop;\nuse bookshop;\n"
	if _, err = db.ExecContext(ctx, attach+script+"checkpoint;"); err != nil {
		err = fmt.Errorf("cannot build the demo's warehouse: %w", cmp.Or(ctx.Err(), err))
	}
	return errors.Join(err, db.Close())
}
