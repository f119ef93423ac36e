//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Open opens the profile's database file, and holds a lock on it that keeps dbt out until Close. Unless
// options.Writable is set, the file must exist and cannot change. No extension is ever downloaded.
//
// An attachment that cannot be opened does not fail Open, as most models may not need it. Check reports it.
func Open(ctx context.Context, config Config, options warehouse.Options) (telemetry.Source, error) {
	w := &connection{options: options}
	if err := w.open(ctx, config); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *connection) open(ctx context.Context, config Config) (err error) {
	if w.path, err = locate(config.Path, w.options); err != nil {
		return err
	}
	dsn, setup := w.dataSource()
	connector, err := engine.NewConnector(dsn, func(conn driver.ExecerContext) error {
		for _, statement := range setup {
			if _, err := conn.ExecContext(context.Background(), statement, nil); err != nil {
				return explainOpen(w.path, err)
			}
		}
		return applySettings(conn, config.Settings)
	})
	if err != nil {
		return explainOpen(w.path, err)
	}
	w.db = sql.OpenDB(connector)
	if err := w.db.PingContext(ctx); err != nil {
		return errors.Join(err, w.db.Close())
	}
	if scratch := w.options.ScratchFile; scratch != "" && config.Settings["temp_directory"] == "" {
		// A database in memory would spill into the working directory.
		if _, err := w.db.ExecContext(ctx, "set temp_directory = "+dialect.DuckDB.Literal(scratch+".tmp")); err != nil {
			return errors.Join(err, w.db.Close())
		}
	}
	for _, attachment := range config.Attach {
		w.attachments = append(w.attachments, warehouse.Check{
			Name:   fmt.Sprint("attached database ", attachment),
			Err:    w.attach(ctx, attachment),
			Remedy: "check its entry under attach in profiles.yml; an extension that it needs must be installed already",
		})
	}
	return nil
}

// locate returns the absolute path of the database file.
func locate(path string, options warehouse.Options) (string, error) {
	switch {
	case path == "" || strings.HasPrefix(path, ":memory:"):
		return "", errors.New("the DuckDB profile is in memory, so its tables are gone when dbt exits; set path to a file in profiles.yml, or pass --offline")
	case strings.HasPrefix(path, "md:") || strings.HasPrefix(path, "motherduck:"):
		return "", errors.New("MotherDuck is not supported; choose a --target with a local file, or pass --offline")
	case !isFile(path):
		return "", fmt.Errorf("the DuckDB path %s is not a local file; choose a --target with one, or pass --offline", printable(path))
	}
	path, err := sqldb.Resolve(path, options.Dir)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !options.Writable {
		return "", fmt.Errorf("the DuckDB file %s does not exist; run `dbt build` first, or check path in profiles.yml", path)
	}
	return path, nil
}

// dataSource returns the driver's name for the database and the statements that each connection starts with.
func (w *connection) dataSource() (dsn string, setup []string) {
	const offline = "?autoinstall_known_extensions=false"
	if w.options.Dir != "" { // views may read files by relative paths
		setup = append(setup, "set file_search_path = "+dialect.DuckDB.Literal(w.options.Dir))
	}
	if strings.ContainsAny(w.path, "?#%") || w.options.ScratchFile != "" {
		// The driver reads its argument as a URL and has no way to escape these, nor to open only one file read-only.
		file := Attachment{Path: w.path, Alias: strings.TrimSuffix(filepath.Base(w.path), filepath.Ext(w.path))}
		setup = append(setup, w.attachSQL(file), "use "+dialect.DuckDB.Quote(file.Alias))
		if scratch := w.options.ScratchFile; scratch != "" {
			setup = append(setup, "attach if not exists "+dialect.DuckDB.Literal(scratch))
		}
		return offline, setup
	}
	if w.options.Writable {
		return w.path + offline, setup
	}
	return w.path + offline + "&access_mode=read_only", setup
}

func applySettings(conn driver.ExecerContext, settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if strings.EqualFold(name, "autoinstall_known_extensions") {
			continue
		}
		statement := "set " + dialect.DuckDB.Quote(name) + " = " + dialect.DuckDB.Literal(settings[name])
		_, err := conn.ExecContext(context.Background(), statement, nil)
		// A setting of an extension that is not installed, such as s3_region, can affect no query that would work.
		if err != nil && !strings.Contains(err.Error(), "extension") {
			return fmt.Errorf("DuckDB refused the setting %s; correct it in profiles.yml: %w", name, err)
		}
	}
	return nil
}

func (w *connection) attach(ctx context.Context, a Attachment) (err error) {
	if isFile(a.Path) {
		if a.Path, err = sqldb.Resolve(a.Path, w.options.Dir); err != nil {
			return err
		}
	}
	if _, err := w.db.ExecContext(ctx, w.attachSQL(a)); err != nil {
		return explainOpen(printable(a.Path), err)
	}
	return nil
}

func (w *connection) attachSQL(a Attachment) string {
	statement := "attach if not exists " + dialect.DuckDB.Literal(a.Path)
	if a.Alias != "" {
		statement += " as " + dialect.DuckDB.Quote(strings.Trim(a.Alias, `"`))
	}
	var options []string
	if a.Type != "" {
		options = append(options, "type "+dialect.DuckDB.Literal(a.Type))
	}
	if a.ReadOnly || !w.options.Writable || w.options.ScratchFile != "" {
		options = append(options, "read_only")
	}
	if len(options) > 0 {
		statement += " (" + strings.Join(options, ", ") + ")"
	}
	return statement
}

func explainOpen(path string, err error) error {
	switch message := err.Error(); {
	case strings.Contains(message, "Could not set lock"), strings.Contains(message, "used by another process"):
		return fmt.Errorf("another program has the DuckDB file %s open; wait for dbt to finish or close the other program, then try again: %w", path, err)
	case strings.Contains(message, "different configuration"):
		return fmt.Errorf("the DuckDB file %s is already open in another mode; close that connection first", path)
	}
	return fmt.Errorf("cannot open the DuckDB database %s; check its path in profiles.yml: %w", path, err)
}
