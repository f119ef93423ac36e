package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/check/verify"
	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/manifest"
)

// VerifyOptions are the flags of `verify`.
type VerifyOptions struct {
	Mode ledger.Mode
	// Days is how far back a replay starts. Zero leaves it to the lookbacks.
	Days int
	// Schema names the scratch schema, and Dbt the executable. Both may be empty.
	Schema, Dbt string
	// Env is the whole environment to run dbt in.
	Env                      []string
	Ignore                   []string
	ShowValues, AllowReaders bool
	// StatementTimeout bounds each copy and comparison, which read whole tables.
	StatementTimeout time.Duration
	// Say is told what will be built, and then of each step.
	Say func(line string)
}

// Verify checks the selected patches and incremental models against a full build, and notes each verdict in the ledger.
func (w *Workspace) Verify(ctx context.Context, how VerifyOptions) ([]*verify.Result, error) {
	place, err := w.scratchPlace(ctx, how)
	if err != nil {
		return nil, err
	}
	dbt, err := w.dbt(how)
	if err != nil {
		return nil, err
	}
	subjects, err := w.subjects(ctx, how)
	if err = cmp.Or(err, w.Close()); err != nil {
		return nil, err
	}
	return verify.Run(ctx, verify.Options{
		Place: place, Dbt: dbt, Project: w.Project, Manifest: w.Manifest, Relation: w.Relation,
		Mode: how.Mode, Days: how.Days, ShowValues: how.ShowValues, Secrets: w.Secrets, Say: how.Say,
		Concluded: func(result *verify.Result) {
			if err := w.Ledger.AddVerdict(result.Verdict(time.Now())); err != nil {
				w.warnf("the verdict on %s is not in the ledger, so scan and commit will not see it: %v", result.Model, err)
			}
		},
	}, subjects)
}

// CleanScratch drops the shadows of the selected models and whatever a killed verify left. It returns the schema, and
// the names that it dropped there.
func (w *Workspace) CleanScratch(ctx context.Context, how VerifyOptions) (schema string, dropped []string, err error) {
	place, err := w.scratchPlace(ctx, how)
	if err = cmp.Or(err, w.Close()); err != nil {
		return "", nil, err
	}
	dropped, err = verify.Clean(ctx, place, w.selectsShadow)
	return place.Schema, dropped, err
}

// selectsShadow picks only this project's shadows. That of a model which is gone goes when no model is named.
func (w *Workspace) selectsShadow(project, id string) bool {
	switch {
	case project != "" && project != w.Project.Name:
		return false
	case w.Manifest.Node(id) != nil:
		return w.Selection.Has(id)
	}
	return len(w.Select)+len(w.Exclude) == 0 && (project != "" || strings.HasPrefix(id, "model."+w.Project.Name+"."))
}

var (
	plainSchema = regexp.MustCompile(`^[A-Za-z_]\w{0,62}$`)
	notInAName  = regexp.MustCompile(`^\d|\W`)
)

func (w *Workspace) scratchPlace(ctx context.Context, how VerifyOptions) (verify.Place, error) {
	const longestStem = 45
	if _, err := w.Connect(ctx); err != nil {
		return verify.Place{}, err
	}
	defaults, err := profileDefaults(w.Project, w.Dialect)
	if err != nil {
		return verify.Place{}, err
	}
	stem := notInAName.ReplaceAllString(defaults.Schema, "_")
	schema := cmp.Or(how.Schema, stem[:min(len(stem), longestStem)]+"_incrementalize")
	if !plainSchema.MatchString(schema) {
		return verify.Place{}, fmt.Errorf("--schema %q is not a plain name; use up to 63 letters, digits and underscores", schema)
	}
	if strings.EqualFold(schema, defaults.Schema) || slices.ContainsFunc(w.Manifest.Nodes, func(n *manifest.Node) bool { return strings.EqualFold(n.Schema, schema) }) {
		return verify.Place{}, fmt.Errorf("the project itself uses the schema %s; pass --schema with an empty or new schema", schema)
	}
	options := w.Options
	options.Timeout = how.StatementTimeout
	place := verify.Place{
		Dialect: w.Dialect, Database: defaults.Database, Schema: w.Dialect.Stored(strings.ToLower(schema), false), AllowReaders: how.AllowReaders,
		Dial: w.writer(options, ""),
	}
	if w.Dialect == dialect.DuckDB {
		return w.inScratchFile(place, options)
	}
	return place, nil
}

func (w *Workspace) writer(options Options, scratchFile string) func(context.Context) (warehouse.Warehouse, error) {
	return func(ctx context.Context) (warehouse.Warehouse, error) {
		conn, _, err := dial(ctx, w.Project, options, true, scratchFile)
		return conn, err
	}
}

// inScratchFile moves a place from the profile's DuckDB database to a file of its own.
func (w *Workspace) inScratchFile(place verify.Place, options Options) (verify.Place, error) {
	var config duckdb.Config
	connection, err := w.Project.Connection()
	if err == nil {
		err = connection.Decode(&config)
	}
	if err != nil {
		return place, err
	}
	path, err := sqldb.Resolve(config.Path, ProfileBase(w.Project, options))
	place.File = &verify.File{Production: path, Catalog: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), DialProduction: place.Dial}
	place.Database, place.Dial = verify.ScratchCatalog, w.writer(options, verify.ScratchPath(path, place.Schema))
	return place, err
}

// dbt names the very profile and target that we connect with, whatever dbt would find from the copy.
func (w *Workspace) dbt(how VerifyOptions) (verify.Dbt, error) {
	connection, err := w.Project.Connection()
	if err != nil {
		return verify.Dbt{}, err
	}
	dbt := verify.Dbt{
		Dir: ProfileBase(w.Project, w.Options), Env: how.Env,
		ProfilesDir: connection.Dir, Profile: connection.Profile, Target: connection.Target, Vars: w.Vars,
	}
	dbt.Path, err = verify.FindDbt(how.Dbt, w.WorkDir, how.Env)
	return dbt, err
}
