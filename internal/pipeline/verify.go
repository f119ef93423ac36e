package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/ledger"
	"github.com/incrementalize/incrementalize/internal/verify"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// VerifyOptions are the flags of `verify`.
type VerifyOptions struct {
	Mode ledger.Mode
	// Days is how far back a replay starts. Zero leaves it to the lookbacks.
	Days int
	// Schema names the scratch schema, and Dbt the executable. Both may be empty.
	Schema, Dbt string
	// Env is the whole environment to run dbt in.
	Env        []string
	Ignore     []string
	ShowValues bool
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
		Mode: how.Mode, Days: how.Days, ShowValues: how.ShowValues, Say: how.Say,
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
	dropped, err = verify.Clean(ctx, place, func(id string) bool { return w.Selection.Has(id) || len(w.Select) == 0 && w.Manifest.Node(id) == nil })
	return place.Schema, dropped, err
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
	return verify.Place{
		Dialect: w.Dialect, Database: defaults.Database, Schema: w.Dialect.Stored(strings.ToLower(schema), false),
		Dial: func(ctx context.Context) (telemetry.Warehouse, error) {
			warehouse, _, err := Dial(ctx, w.Project, options, true)
			return warehouse, err
		},
	}, nil
}

// dbt names the very profile and target that we connect with, whatever dbt would find from the copy.
func (w *Workspace) dbt(how VerifyOptions) (verify.Dbt, error) {
	connection, err := w.Project.Connection()
	if err != nil {
		return verify.Dbt{}, err
	}
	dbt := verify.Dbt{
		Dir: ProfileBase(w.Project, w.Options), Env: how.Env,
		Flags: []string{"--profiles-dir", connection.Dir, "--profile", connection.Profile, "--target", connection.Target},
	}
	if w.Vars != "" {
		dbt.Flags = append(dbt.Flags, "--vars", w.Vars)
	}
	dbt.Path, err = verify.FindDbt(how.Dbt, w.WorkDir, how.Env)
	return dbt, err
}
