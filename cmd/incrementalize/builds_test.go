package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

// firstBuild is when build 0 ran. The others follow an hour apart.
var firstBuild = time.Date(2024, time.March, 1, 6, 0, 0, 0, time.UTC)

// noteBuild writes the run_results.json of a build, in which each of some models took 4 seconds.
func noteBuild(project *projecttest.Project, n int, models ...string) {
	start := firstBuild.Add(time.Duration(n) * time.Hour)
	end := start.Add(4 * time.Second).Format(time.RFC3339)
	var results []string
	for _, model := range models {
		results = append(results, fmt.Sprintf(`{"unique_id": "model.shop.%s", "status": "success", "execution_time": 4, "adapter_response": {"_message": "OK"}, `+
			`"timing": [{"name": "execute", "started_at": %q, "completed_at": %q}]}`, model, start.Format(time.RFC3339), end))
	}
	project.WriteFile("target/run_results.json", fmt.Sprintf(`{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json", `+
		`"dbt_version": "1.11.7", "generated_at": %q, "invocation_id": "build-%d"}, "args": {"which": "build"}, "results": [%s]}`, end, n, strings.Join(results, ", ")))
}

// numberedModels writes a project whose models m0, m1, ... each have the given SQL.
func numberedModels(t testing.TB, archive string, n int, sql func(i int) string) (project *projecttest.Project, names []string) {
	t.Helper()
	var models strings.Builder
	for i := range n {
		names = append(names, fmt.Sprint("m", i))
		fmt.Fprintf(&models, "-- models/m%d.sql --\n%s\n", i, sql(i))
	}
	return projecttest.Write(t, archive+models.String()), names
}

func compileBinary(b *testing.B) string {
	b.Helper()
	binary := filepath.Join(b.TempDir(), "incrementalize")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return binary
}
