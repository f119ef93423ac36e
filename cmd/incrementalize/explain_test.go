package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/incrementalize/incrementalize/internal/demo"
	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

func TestExplainModel(t *testing.T) {
	dir := demoShop(t)
	explain := func(code int, args ...string) string {
		return demoRun(t, dir, code, append([]string{"explain", "--plain", "--offline", "--history", demo.HistoryFile}, args...)...)
	}
	// dbt trims its copy of a model, so these lines are only in the file.
	const path = "models/marts/order_deciles.sql"
	source, err := os.ReadFile(filepath.Join(dir, path))
	if err != nil {
		t.Fatal(err)
	}
	gittest.Write(t, dir, map[string]string{path: "\n\n" + string(source)})

	demoWant(t, explain(exitDone, "order_deciles"), "order_deciles: declined", path+":6: refuted: window_crosses_slice 6 | ntile(10)", "UNSAFE")
	demoWant(t, explain(exitDone, "fct_reviews"), "fct_reviews: investigate", "--accept hooks", "Environment prod")
	demoWant(t, explain(exitDone, "fct_orders", "--format", "markdown"), "## `fct_orders`: investigate", "the seed countries is joined", "from orders.updated_at", "```diff")
	demoWant(t, explain(exitDone, "dim_books", "--format", "html"), `<details id="model-1" open>`, "Keep it a table.")
	demoWant(t, explain(exitDone, "hooks"), "hooks: open risk")
	demoWant(t, explain(exitFailed, "stg_orders"), "materialized as view")
	demoWant(t, explain(exitFailed, "fct_newsletter_opens"), "already incremental")
	demoWant(t, explain(exitFailed, "nothing"), `no model "nothing"`)
}

func TestExplainRuleNeedsNoProject(t *testing.T) {
	dir := t.TempDir()
	demoWant(t, demoRun(t, dir, exitDone, "explain", "sql_not_understood"), "open risk", "verify --select MODEL", "--accept sql_not_understood")
	demoWant(t, demoRun(t, dir, exitDone, "explain", "row_limit", "--format", "json"), `"effect": "refuted"`, `"assumption_if_accepted": null`)
	demoWant(t, demoRun(t, dir, exitFailed, "explain", "row_limit", "--format", "html"), "text or json")
}
