//go:build cgo

package dbttest

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // registers the "duckdb" driver
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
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
// Each value is spelled as the database casts it to text, and a null as "NULL".
func (p *Project) Rows(query string) [][]string {
	p.t.Helper()
	var table [][]string
	p.withDatabase(query, func(db *sql.DB) error {
		asText, err := p.asText(db, query)
		if err != nil {
			return err
		}
		rows, err := db.QueryContext(p.t.Context(), asText)
		if err != nil {
			return err
		}
		defer rows.Close()
		table, err = scanText(rows)
		return err
	})
	return table
}

// asText wraps a query in one that casts each of its columns to text.
func (p *Project) asText(db *sql.DB, query string) (string, error) {
	from := " from (\n" + query + "\n) as q"
	if p.Server == nil {
		return "select coalesce(columns(*)::varchar, 'NULL')" + from, nil
	}
	rows, err := db.QueryContext(p.t.Context(), "select *"+from+" limit 0")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	names, err := rows.Columns()
	casts := make([]string, len(names))
	for i := range names {
		names[i] = fmt.Sprint("c", i) // two columns may share a name
		casts[i] = "coalesce(" + names[i] + "::text, 'NULL')"
	}
	return "select " + strings.Join(casts, ", ") + from + " (" + strings.Join(names, ", ") + ")", errors.Join(err, rows.Err())
}

// Difference counts the rows of a that b lacks, and the rows of b that a lacks, duplicates
// included. Each is a relation's name or a query in parentheses. Columns match by position.
func (p *Project) Difference(a, b string) (missing, extra int) {
	p.t.Helper()
	query := fmt.Sprintf(`select
		(select count(*) from (select * from %[1]s as a except all select * from %[2]s as b) as missing),
		(select count(*) from (select * from %[2]s as b except all select * from %[1]s as a) as extra)`, a, b)
	p.withDatabase(query, func(db *sql.DB) error {
		return db.QueryRowContext(p.t.Context(), query).Scan(&missing, &extra)
	})
	return missing, extra
}

// withDatabase holds the file only while use runs, because dbt needs its lock in between.
func (p *Project) withDatabase(query string, use func(*sql.DB) error) {
	p.t.Helper()
	db, err := p.open()
	if err != nil {
		p.t.Fatalf("opening the project's database: %v", err)
	}
	if err := errors.Join(use(db), db.Close()); err != nil {
		p.t.Fatalf("%v\nin: %s", err, query)
	}
}

func (p *Project) open() (*sql.DB, error) {
	if p.Server == nil {
		return sql.Open("duckdb", p.Database+"?autoinstall_known_extensions=false")
	}
	c := p.Server.Config()
	config, err := pgx.ParseConfig(fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=disable search_path=main", c.Host, c.Port, c.User, c.Database))
	if err != nil {
		return nil, err
	}
	config.Password = c.Password
	return stdlib.OpenDB(*config), nil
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
