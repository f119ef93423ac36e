//go:build cgo

package app_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/testkit/plainrun"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

// execute requires that each patch gives the rows of a rebuild while its obligations hold.
func execute(t *testing.T, project *projecttest.Project, loaded *project.Project, archive *txtar.Archive, models []*assess.Recommendation) {
	t.Helper()
	sources := archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == "sources" })]
	runner := plainrun.Start(t, project, loaded, string(sources.Data))
	for _, model := range models {
		if !model.HasPatch() || slices.Contains(cannotRun, model.Node.Name) {
			continue
		}
		// Some histories break an obligation on the output at once, and so test nothing.
		const tries = 20
		var outcome plainrun.Outcome
		for seed := uint64(0); seed < tries && outcome == (plainrun.Outcome{}); seed++ {
			outcome = runner.Run(rand.New(rand.NewPCG(seed, 0)), model, model.Obligations)
		}
		if outcome.Builds == 0 || outcome.Wrong != "" {
			t.Errorf("%s: %+v", model.Node.Name, outcome)
		}
	}
}

// cannotRun lists the models that DuckDB cannot build from the sources alone, and one whose rows say when they were built.
var cannotRun = []string{"extracted_day", "unlisted_aggregate", "home_made_function", "above_incremental", "uncatalogued", "stamped"}
