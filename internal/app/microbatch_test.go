package app_test

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
	"github.com/incrementalize/incrementalize/scoring"
)

// Microbatch needs the table's first date, so unlike the offline cases these run connected.
func TestMicrobatchOnEveryBackend(t *testing.T) {
	t.Parallel()
	const file = "testdata/microbatch.txtar"
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, backend := range warehousetest.Backends() {
		t.Run(backend.Name, func(t *testing.T) {
			want := &archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == "want/"+backend.Name })]
			got := forceMicrobatch(t, backend, archive)
			if diff := cmp.Diff(string(want.Data), got); diff != "" && !*update {
				t.Errorf("-want +got; -update accepts it:\n%s", diff)
			}
			want.Data = []byte(got)
		})
	}
	if *update {
		if err := os.WriteFile(file, txtar.Format(archive), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// forceMicrobatch builds the archive's models, and returns each one's verdict and patched config.
func forceMicrobatch(t *testing.T, backend warehousetest.Backend, archive *txtar.Archive) string {
	t.Helper()
	session := backend.Open(t)
	project := projecttest.Write(t, string(txtar.Format(archive))+"-- adapter --\n"+backend.Name+"\n")
	for _, source := range []string{"hits", "visits"} {
		session.Create(t, source, "hit_id integer, page_id integer, hit_at timestamp",
			"1, 1, '2023-11-05 09:00:00'", "2, 1, '2024-01-10 09:00:00'", "3, 1, '2024-02-29 09:00:00'")
	}
	session.Create(t, "pages", "page_id integer, published timestamp", "1, '2023-01-01 00:00:00'")
	tables := []string{"hits", "visits", "pages"}
	models := map[string]string{}
	for _, f := range archive.Files {
		if name, isModel := strings.CutSuffix(path.Base(f.Name), ".sql"); isModel {
			tables, models[name] = append(tables, name), string(f.Data)
		}
	}
	inSession := moveIntoSession(project, session, tables...)
	for name, sql := range models {
		session.CreateAs(t, name, inSession(project.Compile(name, sql, nil).SQL))
	}
	project.WriteFile("none.csv", "query_id,query_text,execution_status,start_time,execution_time\n")
	options := app.Options{IgnoreROI: true, History: []string{"none.csv"}}
	options.Overrides.Strategy = scoring.Microbatch
	options.Use(session.Warehouse)
	result, err := app.Scan(open(t, project, options))
	if err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(result.Recommendations, byName)
	var text strings.Builder
	for _, r := range result.Recommendations {
		text.WriteString(verdict(r))
		if r.Status != scoring.DoNotRecommend {
			config, _, _ := strings.Cut(r.Patch.Files[0].After, "\n\n")
			text.WriteString(config + "\n")
		}
	}
	return text.String()
}
