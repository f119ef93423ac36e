package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/secret"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/bigquery"
	"github.com/incrementalize/incrementalize/internal/warehouse/databricks"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
	"github.com/incrementalize/incrementalize/internal/warehouse/postgres"
	"github.com/incrementalize/incrementalize/internal/warehouse/redshift"
	"github.com/incrementalize/incrementalize/internal/warehouse/snowflake"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// backend is how to reach one kind of warehouse.
type backend struct {
	dialect *dialect.Dialect
	open    func(context.Context, *manifest.Connection, warehouse.Options) (telemetry.Source, error)
	// historySQL is nil where there is no history to export. The connection may be nil.
	historySQL func(connection *manifest.Connection, days int) string
}

var backends = []backend{
	{dialect.Snowflake, opener(snowflake.Open), byDays(snowflake.HistorySQL)},
	{dialect.Postgres, opener(postgres.Open), byDays(postgres.HistorySQL)},
	{dialect.Redshift, opener(redshift.Open), byDays(redshift.HistorySQL)},
	{dialect.BigQuery, opener(bigquery.Open), bigQueryHistorySQL},
	{dialect.Databricks, opener(databricks.Open), byDays(databricks.HistorySQL)},
	{dialect.DuckDB, opener(duckdb.Open), nil},
}

func opener[Config any](open func(context.Context, Config, warehouse.Options) (telemetry.Source, error)) func(context.Context, *manifest.Connection, warehouse.Options) (telemetry.Source, error) {
	return func(ctx context.Context, connection *manifest.Connection, options warehouse.Options) (telemetry.Source, error) {
		var config Config
		if err := connection.Decode(&config); err != nil {
			return nil, err
		}
		return open(ctx, config, options)
	}
}

func byDays(query func(days int) string) func(*manifest.Connection, int) string {
	return func(_ *manifest.Connection, days int) string { return query(days) }
}

func bigQueryHistorySQL(connection *manifest.Connection, days int) string {
	var where struct {
		Execution string `yaml:"execution_project"`
		Project   string `yaml:"project"`
		Database  string `yaml:"database"`
		Location  string `yaml:"location"`
	}
	if connection != nil {
		_ = connection.Decode(&where) // the query has defaults for both, which its comment names
	}
	return bigquery.HistorySQL(days, cmp.Or(where.Execution, where.Project, where.Database), where.Location)
}

func backendFor(adapter string) (backend, error) {
	var names []string
	for _, b := range backends {
		if strings.EqualFold(b.dialect.Name, adapter) {
			return b, nil
		}
		names = append(names, b.dialect.Name)
	}
	slices.Sort(names)
	return backend{}, fmt.Errorf("the adapter %q is not supported; the supported ones are %s", adapter, strings.Join(names, ", "))
}

// ErrOffline means that a command needs the warehouse, and --offline forbids connecting.
var ErrOffline = errors.New("this needs a warehouse connection; leave out --offline")

// Dial opens a new connection from a project's profile. The caller closes it.
func Dial(ctx context.Context, project *manifest.Project, options Options, writable bool) (telemetry.Source, *dialect.Dialect, error) {
	return dial(ctx, project, options, writable, "")
}

func dial(ctx context.Context, project *manifest.Project, options Options, writable bool, scratchFile string) (telemetry.Source, *dialect.Dialect, error) {
	if options.Offline {
		return nil, nil, ErrOffline
	}
	connection, err := project.Connection()
	if err != nil {
		return nil, nil, err
	}
	b, err := backendFor(connection.Type)
	if err != nil {
		return nil, nil, err
	}
	d := &discreet{credentials: &secret.Set{MatchCase: true}, options: options}
	d.credentials.Add(connection.Credentials()...)
	d.inner, err = b.open(ctx, connection, warehouse.Options{
		ScratchFile: scratchFile,
		Writable:    writable, Timeout: options.Timeout, MaxBytes: options.MaxBytes, Dir: ProfileBase(project, options), OnToken: d.credentials.Add,
	})
	if err != nil {
		return nil, b.dialect, d.hide(err)
	}
	return d, b.dialect, nil
}

// ProfileBase is the folder that a relative path in the profile starts from. For dbt that is the working directory, but
// someone who runs us from a subfolder, or names a project elsewhere, means the place where dbt runs.
func ProfileBase(project *manifest.Project, options Options) string {
	dir := options.WorkDir
	if dir == "" {
		dir, _ = os.Getwd() // with no working directory, the project's will do
	}
	var profile struct {
		Path string `yaml:"path"`
	}
	if connection, err := project.Connection(); err == nil && connection.Decode(&profile) == nil && profile.Path != "" {
		if _, err := os.Stat(dir + string(os.PathSeparator) + profile.Path); err == nil {
			return dir
		}
	}
	return project.Dir
}

// Connect returns the workspace's read-only connection, opening it on first use.
func (w *Workspace) Connect(ctx context.Context) (telemetry.Source, error) {
	if w.warehouse != nil || w.connectErr != nil {
		return w.warehouse, w.connectErr
	}
	if connection, err := w.Project.Connection(); err == nil && !w.Offline && !strings.EqualFold(connection.Type, w.Manifest.Adapter) {
		w.connectErr = fmt.Errorf("the manifest was built for %s, but the profile's target %q is %s; pass the --target that built it",
			w.Manifest.Adapter, connection.Target, connection.Type)
		return nil, w.connectErr
	}
	if !w.Offline {
		w.progressf("Connecting to %s", w.Dialect.Title)
	}
	w.warehouse, _, w.connectErr = Dial(ctx, w.Project, w.Options, false)
	return w.warehouse, w.connectErr
}

// connection returns nil, after a warning, when there is none: every source of evidence is optional.
func (w *Workspace) connection(ctx context.Context) telemetry.Source {
	if w.Offline {
		return nil
	}
	conn, err := w.Connect(ctx)
	if err != nil && ctx.Err() == nil {
		w.warnf("going on without the warehouse, so nothing is probed (--offline silences this): %v", err)
	}
	return conn
}

// HistorySQL returns the query whose result --history reads. With no adapter named, it takes the project's.
func HistorySQL(options Options, adapter string, days int) (string, error) {
	var connection *manifest.Connection
	project, err := manifest.Locate(options.LocateOptions)
	if err != nil && adapter == "" {
		return "", fmt.Errorf("%w; or name the warehouse with --adapter", err)
	}
	if project != nil {
		connection, _ = project.Connection() // the manifest can name the adapter too
		s, err := readSettings(project)
		if err != nil {
			return "", err
		}
		if days == 0 {
			days = int(s.historyDays)
		}
	}
	if adapter == "" {
		if artifacts, err := manifest.Load(project); err == nil {
			adapter = artifacts.Manifest.Adapter
		} else if connection != nil {
			adapter = connection.Type
		} else {
			return "", fmt.Errorf("%w; or name the warehouse with --adapter", err)
		}
	}
	b, err := backendFor(adapter)
	if err != nil {
		return "", err
	}
	if b.historySQL == nil {
		return "", fmt.Errorf("%s keeps no query history; run `incrementalize record` after each build, or name another warehouse with --adapter", b.dialect.Title)
	}
	if days == 0 {
		days = DefaultHistoryDays
	}
	return b.historySQL(connection, days), nil
}
