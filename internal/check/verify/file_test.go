//go:build cgo

package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest"
)

func TestAShadowInProductionMovesToTheScratchFile(t *testing.T) {
	t.Parallel()
	p := dbttest.NewProject(t, nil)
	p.Exec(`create schema scratch;
		create table scratch.incremental__m as select 7 as n;
		create table scratch.pinned__events as select 1 as n;
		create table scratch.incrementalize_inventory as from (values
			('schema', 'scratch', 'created'), ('made', 'incremental__m', ''), ('made', 'pinned__events', ''), ('run', 'KILLED', ''),
			('shadow', 'model.shop.m', '{"patch":"a","table":"incremental__m","full":"full__m","stored":["incremental__m"],"steps":2}')
		) as t (kind, item, detail)`)
	s, err := claim(t.Context(), fileBeside(p))
	must(t, err)
	result, err := s.query(t.Context(), "select n from "+s.path("incremental__m"))
	if must(t, err); result.Rows[0][0].Text != "7" || s.shadows["model.shop.m"].Steps != 2 {
		t.Errorf("the file holds %v and %+v", result.Rows, s.shadows)
	}
	warehousetest.WantError(t, s.exec(t.Context(), "create table warehouse.main.t (n int)"), "read-only")
	must(t, s.exec(t.Context(), "create table "+s.path("theirs")+" (n int)"))
	must(t, s.release(t.Context()))
	if left := p.Rows("from information_schema.schemata where schema_name = 'scratch'"); left != nil {
		t.Errorf("production keeps %v", left)
	}

	dropped, err := Clean(t.Context(), fileBeside(p), func(_, _ string) bool { return true })
	if _, gone := os.Stat(ScratchPath(p.Database, "scratch")); fmt.Sprint(dropped) != "[incremental__m]" || err != nil || gone != nil {
		t.Errorf("Clean dropped %v (%v), and must keep the file for the table that it did not make (%v)", dropped, err, gone)
	}
}

func TestTheScratchFolderIsNeverTheUsers(t *testing.T) {
	t.Parallel()
	const export = "warehouse.duckdb.scratch/schema.sql"
	p := dbttest.NewProject(t, dbttest.Files{export: "kept"})
	s, err := claim(t.Context(), fileBeside(p))
	must(t, err)
	must(t, s.release(t.Context()))
	if got := p.Read(export); got != "kept" {
		t.Errorf("%s holds %q", export, got)
	}
}

func TestScratchProfileIsReadOnlyAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	p := dbttest.NewProject(t, dbttest.Files{"profiles.yml": `
base: &base {type: duckdb, path: warehouse.duckdb, threads: 2}
shop:
  outputs:
    prod: {password: another-secret}
    dev:
      <<: *base
      settings: {s3_secret_access_key: top-secret, search_path: "raw, main"}
      attach: [{path: "{{ env_var('LAKE') }}", options: {read_only: false, type: sqlite}}]
`})
	dbt, err := (&sandbox{dir: t.TempDir()}).scratchProfile(Dbt{ProfilesDir: p.Dir, Profile: "shop", Target: "dev"}, fileBeside(p), []string{"marts"})
	must(t, err)
	content, err := os.ReadFile(filepath.Join(dbt.ProfilesDir, "profiles.yml"))
	if must(t, err); strings.Contains(string(content), "-secret") {
		t.Errorf("the profile holds a secret:\n%s", content)
	}
	var written map[string]struct{ Outputs map[string]map[string]any }
	must(t, yaml.Unmarshal(content, &written))
	got := (&sandbox{getenv: dbt.getenv}).render(fmt.Sprint(written["shop"].Outputs["dev"]))
	want := fmt.Sprintf(`map[attach:[map[alias:warehouse path:%s read_only:true] map[options:map[type:sqlite] path: read_only:true]] database:warehouse path:%s `+
		`settings:map[s3_secret_access_key:top-secret search_path:"warehouse".raw,"warehouse".main,incrementalize_scratch.scratch,"warehouse"."marts"] threads:2 type:duckdb]`,
		p.Database, ScratchPath(p.Database, "scratch"))
	if got != want {
		t.Errorf("the target is\n%s, want\n%s", got, want)
	}
}
