package audit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/check/audit"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/manifest"
)

// A case is a project whose lines carry {# want rule #} where a rule must fire. Every error counts, and so do the
// warnings that its "rules:" line names.
var (
	wantComment = regexp.MustCompile(`\{# want ([a-z_ ]+) #}`)
	rulesLine   = regexp.MustCompile(`(?m)^rules: (.*)$`)
	dependency  = regexp.MustCompile(`\{\{ (config|source)\(.*?\) }}`)
)

// object is a part of a manifest.
type object = map[string]any

func open(t testing.TB, p *projecttest.Project) *project.Project {
	t.Helper()
	where := manifest.LocateOptions{ProjectDir: p.Dir, Getenv: func(string) (string, bool) { return "", false }}
	w, err := app.Open(app.Options{LocateOptions: where})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func run(t *testing.T, p *projecttest.Project) *audit.Report {
	t.Helper()
	result, err := app.Audit(t.Context(), open(t, p), nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func editManifest(t *testing.T, p *projecttest.Project, edit func(document object)) {
	t.Helper()
	var document object
	if err := json.Unmarshal([]byte(p.ReadFile("target/manifest.json")), &document); err != nil {
		t.Fatal(err)
	}
	edit(document)
	text, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	p.WriteFile("target/manifest.json", string(text))
}

// recompile sets each incremental model's code from its file, and its compiled SQL to what compile returns.
func recompile(t *testing.T, p *projecttest.Project, compile func(name, source string) string) {
	t.Helper()
	editManifest(t, p, func(document object) {
		for _, entry := range document["nodes"].(object) {
			if node := entry.(object); node["resource_type"] == "model" && node["config"].(object)["materialized"] == "incremental" {
				source := p.ReadFile(node["original_file_path"].(string))
				node["raw_code"], node["compiled_code"] = strings.TrimSpace(source), compile(node["name"].(string), source)
			}
		}
	})
}

func notCompiled(_, _ string) string { return "" }

// inEachBranch checks a project as dbt leaves it after a full refresh, after an incremental run and after parsing.
func inEachBranch(t *testing.T, p *projecttest.Project, check func(t *testing.T)) {
	t.Helper()
	t.Run("full", check)
	recompile(t, p, func(name, source string) string {
		return p.Compile(name, source, func(string) []string { return []string{"2024-02-27"} }).SQL
	})
	t.Run("incremental", check)
	recompile(t, p, notCompiled)
	t.Run("parsed", check)
}

// writeUncompiled makes a project whose Jinja is beyond projecttest, which is shown only the configs and sources.
func writeUncompiled(t *testing.T, archive *txtar.Archive) *projecttest.Project {
	t.Helper()
	outline := txtar.Archive{Files: slices.Clone(archive.Files)}
	for i, file := range outline.Files {
		if strings.HasPrefix(file.Name, "models/") {
			outline.Files[i].Data = []byte(strings.Join(dependency.FindAllString(string(file.Data), -1), "\n"))
		}
	}
	p := projecttest.Write(t, string(txtar.Format(&outline)))
	editManifest(t, p, func(document object) {
		for _, file := range archive.Files {
			p.WriteFile(file.Name, string(file.Data))
			if name := strings.TrimSuffix(path.Base(file.Name), ".sql"); strings.HasPrefix(file.Name, "macros/") {
				document["macros"].(object)["macro.shop."+name] = object{"name": name, "package_name": "shop", "macro_sql": string(file.Data)}
			}
		}
	})
	recompile(t, p, notCompiled)
	return p
}

func readCases(t *testing.T) map[string]*txtar.Archive {
	t.Helper()
	paths, _ := filepath.Glob("../../../testdata/audit/*.txtar")
	cases := map[string]*txtar.Archive{}
	for _, file := range paths {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if archive := txtar.Parse(text); rulesLine.Match(archive.Comment) {
			cases[strings.TrimSuffix(filepath.Base(file), ".txtar")] = archive
		}
	}
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	return cases
}

func wanted(archive *txtar.Archive) []string {
	var want []string
	for _, file := range archive.Files {
		for i, line := range strings.Split(string(file.Data), "\n") {
			if match := wantComment.FindStringSubmatch(line); match != nil {
				for code := range strings.FieldsSeq(match[1]) {
					want = append(want, fmt.Sprintf("%s:%d: %s", file.Name, i+1, code))
				}
			}
		}
	}
	slices.Sort(want)
	return want
}

func found(result *audit.Report, warnings ...string) []string {
	var got []string
	for _, f := range result.Findings {
		if f.IsError() || slices.Contains(warnings, string(f.Code)) {
			got = append(got, fmt.Sprintf("%s:%d: %s", f.Node.Path, f.Line, f.Code))
		}
	}
	slices.Sort(got)
	return got
}

func TestCases(t *testing.T) {
	for name, archive := range readCases(t) {
		t.Run(name, func(t *testing.T) {
			var p *projecttest.Project
			check := func(t *testing.T) {
				warnings := strings.Fields(string(rulesLine.FindSubmatch(archive.Comment)[1]))
				if diff := cmp.Diff(wanted(archive), found(run(t, p), warnings...)); diff != "" {
					t.Errorf("findings (-want +got):\n%s", diff)
				}
			}
			if name == "uncompiled" {
				p = writeUncompiled(t, archive)
				check(t)
				return
			}
			p = projecttest.Write(t, string(txtar.Format(archive)))
			inEachBranch(t, p, check)
		})
	}
}

// Applying a patch removes what it claims to fix, and brings no error and no further patch.
func TestFixesConverge(t *testing.T) {
	fixed := map[rules.Code]bool{}
	for name, archive := range readCases(t) {
		if name == "uncompiled" {
			continue
		}
		p := projecttest.Write(t, string(txtar.Format(archive)))
		before := run(t, p)
		var want []string
		for _, f := range before.Findings {
			if fixed[f.Code] = fixed[f.Code] || f.Fixable(); f.IsError() && !f.Fixable() {
				want = append(want, fmt.Sprintf("%s:%d: %s", f.Node.Path, f.Line, f.Code))
			}
		}
		for _, fix := range before.Fixes {
			p.WriteFile(fix.Node.Path, fix.Patch.Files[0].After)
		}
		recompile(t, p, notCompiled)
		after := run(t, p)
		if slices.Sort(want); !slices.Equal(want, found(after)) {
			t.Errorf("%s: errors after the fixes (-want +got):\n%s", name, cmp.Diff(want, found(after)))
		}
		for _, fix := range after.Fixes {
			t.Errorf("%s: a second patch:\n%s", name, fix.Patch.Diff())
		}
	}
	for _, code := range []rules.Code{rules.PartitionCutShort, rules.PartialBucket, rules.BucketNeverCompleted, rules.EmptyTarget, rules.StrictCutoff} {
		if !fixed[code] {
			t.Errorf("no case has a fix for %s", code)
		}
	}
}
