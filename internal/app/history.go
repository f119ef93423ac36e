package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/scoring"
	"github.com/incrementalize/incrementalize/telemetry"
)

const day = 24 * time.Hour

// past is what history, run_results.json and the ledger say of each node, by unique id.
type past struct {
	histories map[string]telemetry.History
	ledger    map[string]*ledger.Model
	// sampled holds the models of whose recorded builds only the newest were read.
	sampled map[string]bool
	// damage names the verdicts that could not be read.
	damage []ledger.Damage
}

// readPast gathers the builds of the models, and the statements on the sources.
func (w *Workspace) readPast(ctx context.Context, nodes []*manifest.Node, depth ledgerDepth) (*past, error) {
	query := telemetry.HistoryQuery{Since: w.Manifest.GeneratedAt.Add(-time.Duration(w.settings.historyDays * float64(day)))}
	for _, node := range nodes {
		query.Targets = append(query.Targets, telemetry.Target{UniqueID: node.UniqueID, Relation: w.Relation(node), WrittenByHook: node.Config.RefreshByUnit != ""})
	}
	collector := telemetry.NewCollector(telemetry.CollectorOptions{
		Adapter: w.Manifest.Adapter, Targets: query.Targets, Since: query.Since, Environment: w.HistoryTarget,
	})
	if err := w.readStatements(ctx, query, collector); err != nil {
		return nil, err
	}
	w.addRunResults(collector)
	p := w.readLedger(query, depth, collector)
	p.histories = collector.Histories()
	w.explainEnvironments(p, nodes)
	return p, ctx.Err()
}

func (w *Workspace) readStatements(ctx context.Context, query telemetry.HistoryQuery, collector *telemetry.Collector) error {
	if len(w.History) > 0 {
		return w.readExports(ctx, query.Since, collector)
	}
	if len(query.Targets) == 0 {
		return nil
	}
	conn := w.connection(ctx)
	if conn == nil {
		return nil
	}
	w.progressf("Reading query history")
	notes, err := conn.History(ctx, query, collector.Add)
	for _, note := range notes {
		w.warnf("%s", note)
	}
	// A warehouse that never has history needs no reminder on each run; the report says what `record` would add.
	if err != nil && ctx.Err() == nil && (!errors.Is(err, telemetry.ErrNoHistory) || w.Dialect != dialect.DuckDB) {
		w.warnf("going on without query history (--history reads an export): %v", err)
	}
	return nil
}

func (w *Workspace) readExports(ctx context.Context, since time.Time, collector *telemetry.Collector) error {
	paths, err := w.historyFiles()
	if err != nil {
		return err
	}
	for _, path := range paths {
		w.progressf("Reading %s", filepath.Base(path))
		var total, recent int
		notes, err := telemetry.ReadExport(ctx, path, func(s telemetry.Statement) {
			if total++; s.Start.IsZero() || !s.Start.Before(since) {
				recent++
			}
			collector.Add(s)
		})
		if err != nil {
			return err
		}
		for _, note := range notes {
			w.warnf("%s", note)
		}
		if total > 0 && recent == 0 {
			w.warnf("every statement in %s is from before %s, where the history window starts; export newer history, or raise the var incremental_candidates_lookback_days",
				path, since.Format(time.DateOnly))
		}
	}
	return nil
}

func (w *Workspace) historyFiles() ([]string, error) {
	var paths []string
	for _, pattern := range w.History {
		if !filepath.IsAbs(pattern) && w.WorkDir != "" {
			pattern = filepath.Join(w.WorkDir, pattern)
		}
		matches := []string{pattern}
		if _, err := os.Stat(pattern); err != nil && strings.ContainsAny(pattern, "*?[{") {
			if matches, err = doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly()); err != nil || len(matches) == 0 {
				return nil, fmt.Errorf("--history %s matches no file; check the path, or export one with the query from `incrementalize history-sql`", pattern)
			}
		}
		paths = append(paths, matches...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func (w *Workspace) addRunResults(collector *telemetry.Collector) {
	if len(w.History) == 0 {
		for _, note := range w.Artifacts.Notes {
			w.warnf("%s", note)
		}
	}
	if w.Artifacts.Results == nil {
		return
	}
	for _, r := range w.Artifacts.Results.Results {
		if node := w.Manifest.Node(r.UniqueID); node != nil {
			collector.AddBuild(r.UniqueID, telemetry.Build{
				ID: r.QueryID, Start: r.Start, End: r.End, Seconds: r.Seconds, Rows: r.Rows, Source: telemetry.FromRunResults,
				Incremental: node.Config.Materialized == "incremental",
				Usage:       telemetry.Usage{BytesScanned: r.BytesProcessed, BytesBilled: r.BytesBilled, SlotMillis: r.SlotMillis},
			})
		}
	}
}

func (w *Workspace) explainEnvironments(p *past, nodes []*manifest.Node) {
	var elsewhere, unmatched []string
	for _, node := range nodes {
		switch h := p.histories[node.UniqueID]; {
		case node.Kind != manifest.Model:
		case len(h.Builds) == 0 && len(h.Others) > 0:
			unmatched = append(unmatched, relationText(h.Others[0]))
		case h.Relation != w.Relation(node):
			elsewhere = append(elsewhere, relationText(h.Relation))
		}
	}
	if len(unmatched) > 0 {
		w.warnf("--history-target %s matches no build of %d of the models; one was built as %s, so try its schema", w.HistoryTarget, len(unmatched), unmatched[0])
	}
	if len(elsewhere) > 0 {
		w.warnf("%d of the models are judged on their builds in another environment, such as %s; --history-target picks a different one", len(elsewhere), elsewhere[0])
	}
}

// days is how many days a model's builds are spread over. A sample of them is spread over no more than its own span.
func (p *past) days(id string) float64 {
	h := p.histories[id]
	first := slices.IndexFunc(h.Builds, func(b telemetry.Build) bool { return !b.Start.IsZero() })
	if dated := h.Builds[max(first, 0):]; p.sampled[id] && first >= 0 && len(dated) > 1 {
		n := len(dated)
		return dated[n-1].Start.Sub(dated[0].Start).Hours() / 24 * float64(n) / float64(n-1)
	}
	return daysCovered(h)
}

// daysCovered counts the calendar days of a history. One run covers none: it says nothing of how often runs happen.
func daysCovered(h telemetry.History) float64 {
	fromHistory := slices.ContainsFunc(h.Builds, func(b telemetry.Build) bool { return b.Source == telemetry.FromHistory })
	if h.From.IsZero() || h.To.Sub(h.From) < day/2 && (len(h.Builds) < 2 || !fromHistory) {
		return 0
	}
	return h.To.Truncate(day).Sub(h.From.Truncate(day)).Hours()/24 + 1
}

func dmlOf(h telemetry.History) scoring.DML {
	return scoring.DML{Inserts: h.DML.Inserts, Updates: h.DML.Updates + h.DML.Merges, Deletes: h.DML.Deletes, Days: daysCovered(h)}
}

// builds returns a history's full rebuilds, or its incremental runs.
func (w *Workspace) builds(h telemetry.History, incremental bool) []scoring.Build {
	var builds []scoring.Build
	for _, b := range h.Builds {
		if u := b.Usage; b.Incremental == incremental {
			builds = append(builds, scoring.Build{Start: b.Start, Seconds: b.Seconds, Rows: b.Rows, Calls: b.Calls, Usage: scoring.Usage{
				InCredits: w.Dialect == dialect.Snowflake, WarehouseSize: u.WarehouseSize, WarehouseType: u.WarehouseType, Credits: u.Credits,
				BytesBilled: u.BytesBilled, SlotMillis: u.SlotMillis, Reserved: u.Reserved,
				SpilledLocal: u.SpilledLocal, SpilledRemote: u.SpilledRemote,
				PartitionsScanned: u.PartitionsScanned, PartitionsTotal: u.PartitionsTotal,
			}})
		}
	}
	return builds
}
