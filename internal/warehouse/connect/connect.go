// Package connect opens the warehouse that a project's profile names. It is the only package that imports the back ends.
package connect

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/secret"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Options say how to connect.
type Options struct {
	// Offline forbids connecting.
	Offline  bool
	Timeout  time.Duration
	MaxBytes int64
	// WorkDir is the working directory, if it is not the process's own.
	WorkDir string

	// Secrets are hidden in every error. ShowValues lets errors quote rows.
	Secrets    *secret.Set
	ShowValues bool

	// Writable allows statements that write, and ScratchFile names a database file to open beside the profile's.
	Writable    bool
	ScratchFile string
}

// ErrOffline means that a command needs the warehouse, and --offline forbids connecting.
var ErrOffline = errors.New("this needs a warehouse connection; leave out --offline")

// Dial opens a new connection from a project's profile. The caller closes it.
func Dial(ctx context.Context, project *manifest.Project, options Options) (telemetry.Source, *dialect.Dialect, error) {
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
		ScratchFile: options.ScratchFile,
		Writable:    options.Writable, Timeout: options.Timeout, MaxBytes: options.MaxBytes, Dir: ProfileBase(project, options.WorkDir), OnToken: d.credentials.Add,
	})
	if err != nil {
		return nil, b.dialect, d.hide(err)
	}
	return d, b.dialect, nil
}

// ProfileBase is the folder that a relative path in the profile starts from. For dbt that is the working directory, but
// someone who runs us from a subfolder, or names a project elsewhere, means the place where dbt runs.
func ProfileBase(project *manifest.Project, dir string) string {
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

// Defaults returns the database and schema that complete a short name. Each adapter has its own words for them.
func Defaults(project *manifest.Project, d *dialect.Dialect) (warehouse.Relation, error) {
	var p struct {
		Database string `yaml:"database"`
		DBName   string `yaml:"dbname"`
		Project  string `yaml:"project"`
		Catalog  string `yaml:"catalog"`
		Path     string `yaml:"path"`
		Schema   string `yaml:"schema"`
		Dataset  string `yaml:"dataset"`
	}
	connection, err := project.Connection()
	if err == nil {
		err = connection.Decode(&p)
	}
	if d == dialect.DuckDB {
		p.Catalog, p.Schema = strings.TrimSuffix(filepath.Base(p.Path), filepath.Ext(p.Path)), cmp.Or(p.Schema, "main")
	}
	stored := func(name string) string { return d.Stored(name, d.Fold != dialect.FoldUpper) }
	return warehouse.Relation{Database: stored(cmp.Or(p.Database, p.DBName, p.Project, p.Catalog)), Schema: stored(cmp.Or(p.Schema, p.Dataset))}, err
}
