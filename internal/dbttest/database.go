//go:build cgo

package dbttest

import (
	"database/sql"
	"errors"
	"fmt"

	_ "github.com/duckdb/duckdb-go/v2" // registers the "duckdb" driver
)

// Exec runs SQL statements, separated by semicolons, on the project's database.
func (p *Project) Exec(statements string) {
	p.t.Helper()
	p.withDatabase(statements, func(db *sql.DB) error {
		_, err := db.ExecContext(p.t.Context(), statements)
		return err
	})
}

// Rows returns the result of one query, given without a final semicolon.
// Each value is spelled as DuckDB casts it to text, and a null as "NULL".
func (p *Project) Rows(query string) [][]string {
	p.t.Helper()
	var table [][]string
	p.withDatabase(query, func(db *sql.DB) error {
		rows, err := db.QueryContext(p.t.Context(), "select coalesce(columns(*)::varchar, 'NULL') from (\n"+query+"\n)")
		if err != nil {
			return err
		}
		defer rows.Close()
		table, err = scanText(rows)
		return err
	})
	return table
}

// Difference counts the rows of a that b lacks, and the rows of b that a lacks, duplicates
// included. Each is a relation's name or a query in parentheses. Columns match by position.
func (p *Project) Difference(a, b string) (missing, extra int) {
	p.t.Helper()
	query := fmt.Sprintf(`select
		(select count(*) from (select * from %[1]s except all select * from %[2]s)),
		(select count(*) from (select * from %[2]s except all select * from %[1]s))`, a, b)
	p.withDatabase(query, func(db *sql.DB) error {
		return db.QueryRowContext(p.t.Context(), query).Scan(&missing, &extra)
	})
	return missing, extra
}

// withDatabase holds the file only while use runs, because dbt needs its lock in between.
func (p *Project) withDatabase(query string, use func(*sql.DB) error) {
	p.t.Helper()
	db, err := sql.Open("duckdb", p.Database+"?autoinstall_known_extensions=false")
	if err != nil {
		p.t.Fatalf("opening %s: %v", p.Database, err)
	}
	if err := errors.Join(use(db), db.Close()); err != nil {
		p.t.Fatalf("%v\nin: %s", err, query)
	}
}

func scanText(rows *sql.Rows) ([][]string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var table [][]string
	for rows.Next() {
		row := make([]string, len(columns))
		cells := make([]any, len(columns))
		for i := range row {
			cells[i] = &row[i]
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		table = append(table, row)
	}
	return table, rows.Err()
}
