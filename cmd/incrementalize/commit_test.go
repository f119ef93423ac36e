package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

// checkout is a repository with a dbt project in its folder p. The model m has a long lineage, and other has none of it.
type checkout struct {
	*testing.T
	root string
}

const (
	centsMacro  = "{% macro cents(x) %}{{ factor() }} * {{ x }}{% endmacro %}"
	factorMacro = "{% macro default__factor() %}100{% endmacro %}"
	schemaMacro = "{% macro generate_schema_name(name, node) %}main{% endmacro %}"
	roundMacro  = "{% macro rounded(x) %}round({{ x }}){% endmacro %}"
	parentSQL   = "select {{ cents('id') }} as id, {{ tools.rounded('n') }} as n, updated_at from {{ source('raw', 'events') }}"
	plainSQL    = "select id, n, updated_at from {{ source('raw', 'events') }}"
	childSQL    = "select * from {{ ref('stg') }}"
)

func newCheckout(t *testing.T) checkout {
	t.Helper()
	type object = map[string]any
	model := func(name, materialized, folder, parent, code, compiled string) object {
		return object{
			"name": name, "package_name": "p", "fqn": []string{"p", name}, "original_file_path": folder + name + ".sql", "relation_name": "w.main." + name,
			"raw_code": code, "compiled_code": compiled, "config": object{"materialized": materialized}, "depends_on": object{"nodes": []string{parent}},
		}
	}
	macro := func(owner, name, code string) object {
		return object{"name": name, "package_name": owner, "original_file_path": "macros/" + name + ".sql", "macro_sql": code}
	}
	const events, compiled = "source.p.raw.events", "select id, n, updated_at from w.raw.events"
	staging := model("stg", "view", "models/", events, parentSQL, compiled)
	staging["patch_path"] = "p://models/stg.yml"
	manifest, err := json.Marshal(object{
		"metadata": object{"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": "duckdb", "project_name": "p"},
		"sources":  object{events: object{"name": "events", "source_name": "raw", "package_name": "p", "relation_name": "w.raw.events", "original_file_path": "models/raw.yml"}},
		"nodes": object{
			"model.p.stg":   staging,
			"model.p.m":     model("m", "table", "models/marts/", "model.p.stg", childSQL, "select * from w.main.stg"),
			"model.p.other": model("other", "table", "models/", events, plainSQL, compiled),
		},
		"macros": object{
			"macro.p.cents": macro("p", "cents", centsMacro), "macro.p.default__factor": macro("p", "default__factor", factorMacro),
			"macro.p.generate_schema_name": macro("p", "generate_schema_name", schemaMacro), "macro.dbt.generate_schema_name": macro("dbt", "generate_schema_name", ""),
			"macro.tools.rounded": macro("tools", "rounded", roundMacro),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	c := checkout{t, gittest.Repository(t, map[string]string{
		".gitignore": "target\ndbt_packages\n", "README.md": "", "tools/macros/rounded.sql": roundMacro,
		"p/dbt_project.yml": "name: p\n", "p/target/manifest.json": string(manifest), "p/dbt_packages/README.md": "",
		"p/models/stg.sql": parentSQL, "p/models/marts/m.sql": childSQL, "p/models/other.sql": plainSQL,
		"p/models/raw.yml": "sources: [{name: raw, tables: [{name: events}]}]", "p/models/stg.yml": "models: [{name: stg}]",
		"p/models/checks.yml": "unit_tests: [{name: t, model: m}]", "p/models/unrelated.yml": "models: [{name: unrelated, columns: [{name: m}]}]",
		"p/macros/cents.sql": centsMacro, "p/macros/default__factor.sql": factorMacro, "p/macros/generate_schema_name.sql": schemaMacro,
		"p/macros/override.sql": "{% macro duckdb__factor() %}1{% endmacro %}", "p/macros/unused.sql": "{% macro unused() %}{% endmacro %}",
	})}
	c.must(os.Symlink(filepath.Join("..", "..", "tools"), c.path("dbt_packages/tools")))
	return c
}

func (c checkout) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c checkout) path(name string) string { return filepath.Join(c.root, "p", name) }

func (c checkout) git(args ...string) string { return gittest.Run(c.T, c.path("."), args...) }

func (c checkout) addLine(name string) {
	text, _ := os.ReadFile(c.path(name)) // it may be new
	c.must(os.WriteFile(c.path(name), append(text, "\n#"...), 0o600))
}

func (c checkout) save() {
	c.git("add", "--all", "..")
	c.git("commit", "-m", "Change")
}

// link moves a file or a folder, and leaves a link to it in its place.
func (c checkout) link(name, target string) {
	relative, err := filepath.Rel(filepath.Dir(name), target)
	c.must(err)
	c.must(os.Rename(c.path(name), c.path(target)))
	c.must(os.Symlink(relative, c.path(name)))
	c.save()
}

func (c checkout) run(args ...string) outcome {
	got := invoke(c.T, c.path("."), append(args, "--offline", "--ignore-roi")...)
	if got.code != exitDone {
		c.Fatalf("%v: %+v", args, got)
	}
	return got
}

// wantLeftOut commits, and checks that just these models are left out, each for a reason that holds the given words.
func (c checkout) wantLeftOut(models, reason string) {
	got := c.run("commit", "--include-investigate", "--format", "json")
	var out commitJSON
	c.must(json.Unmarshal([]byte(got.stdout), &out))
	for _, skipped := range out.Skipped {
		if !strings.Contains(models, skipped.Model) || !strings.Contains(skipped.Reason, reason) || !strings.Contains(got.stderr, skipped.Model+" was left out: "+skipped.Reason) {
			c.Errorf("want %q left out for %q, got %+v", models, reason, got)
		}
	}
	if want := len(strings.Fields(models)); len(out.Skipped) != want || len(out.Commits) != 2-want {
		c.Errorf("want %q left out and the rest committed, got %+v", models, got)
	}
}

func TestCommitNeedsAllThatWasJudgedInHead(t *testing.T) {
	c := newCheckout(t)
	for file, models := range map[string]string{
		"models/stg.yml": "m", "macros/cents.sql": "m", "macros/default__factor.sql": "m", "../tools/macros/rounded.sql": "m",
		"models/raw.yml": "m other", "dbt_project.yml": "m other", "macros/generate_schema_name.sql": "m other", "packages.yml": "m other",
		"../README.md": "", "macros/unused.sql": "", "models/unrelated.yml": "", "package-lock.yml": "",
	} {
		c.addLine(file)
		c.wantLeftOut(models, "it depends on "+file)
		c.git("stash", "--include-untracked")
	}
	for _, file := range []string{"models/checks.yml", "macros/override.sql"} {
		c.must(os.Remove(c.path(file)))
		c.wantLeftOut("m", "in HEAD it depends on "+file)
		c.git("stash")
	}

	// HEAD has another parent than the one that dbt built.
	c.must(os.WriteFile(c.path("models/stg.sql"), []byte("select id from {{ source('raw', 'events') }}"), 0o600))
	c.save()
	c.wantLeftOut("m", "models/stg.sql, which has changed since dbt last ran")
	c.must(os.WriteFile(c.path("models/stg.sql"), []byte(parentSQL), 0o600))
	c.git("update-index", "--assume-unchanged", "models/stg.sql")
	c.wantLeftOut("m", "models/stg.sql, which has uncommitted changes")
	c.git("rm", "--cached", "--force", "models/stg.sql")
	c.git("commit", "-m", "Remove")
	c.wantLeftOut("m", "models/stg.sql, which is not committed")
}

func TestCommitNamesWhatChangedSinceDbtRan(t *testing.T) {
	c := newCheckout(t)
	for _, file := range []string{"models/marts/m.sql", "macros/cents.sql"} {
		c.must(os.WriteFile(c.path(file), []byte("-- rewritten"), 0o600))
		c.save()
		c.wantLeftOut("m", "has changed since dbt last ran; run `dbt build`")
		c.git("reset", "--hard", "HEAD^")
	}
}

func TestAModelBehindALinkIsPatchedWhereItLies(t *testing.T) {
	for link, target := range map[string]string{"models/marts/m.sql": "m.sql", "models/marts": "marts"} {
		c := newCheckout(t)
		c.link(link, target)
		c.wantLeftOut("", "")
		c.run("patch", "--select", "m")
		patches, _ := filepath.Glob(c.path("target/incrementalize/*.patch"))
		doubtful, _ := filepath.Glob(c.path("target/incrementalize/*/*.patch"))
		c.git(append(append([]string{"apply"}, patches...), doubtful...)...)
		c.git("add", "--all", "..")
		if changed := c.git("diff", "--name-only", "incrementalize"); changed != "p/models/other.sql\n" {
			t.Errorf("%s: the patch and the branch differ in %q", link, changed)
		}
	}
}

func TestAModelThatCannotBeCommittedGetsOneTrueReason(t *testing.T) {
	c := newCheckout(t)
	c.link("models/marts/m.sql", "../m.sql")
	c.wantLeftOut("m", "leads outside the project")
	if said := c.run("scan").stdout; !strings.Contains(said, "outside the project") || strings.Contains(said, "dbt compile") {
		t.Errorf("scan said:\n%s", said)
	}

	c = newCheckout(t)
	c.git("rm", "-r", "--cached", "models/marts")
	c.git("-C", "models/marts", "init")
	c.git("-C", "models/marts", "add", ".")
	c.git("-C", "models/marts", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Start")
	c.save()
	c.wantLeftOut("m", "is in the submodule p/models/marts")

	c = newCheckout(t)
	c.must(os.Remove(c.path("models/stg.sql")))
	c.must(os.Symlink("other.sql", c.path("models/stg.sql")))
	c.save()
	if said := c.run("commit", "--include-investigate").stderr; !strings.Contains(said, "other was left out: models/other.sql is also the file of stg") {
		t.Errorf("a shared file got %q", said)
	}
}
