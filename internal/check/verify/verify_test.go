package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/secret"
	"github.com/incrementalize/incrementalize/manifest"
)

func TestTimeline(t *testing.T) {
	for _, c := range []struct {
		name                   string
		span                   span
		notBefore, lateArrival int64
		want                   string // in hours
	}{
		{"a long history", span{0, 1000 * hour}, 0, 0, "657 816 976"},
		{"a late row", span{0, 1000 * hour}, 0, 700*hour + 1, "657 700 976"},
		{"a late row on the last day", span{0, 1000 * hour}, 0, 990*hour + 1, "657 976 990"},
		{"a short history", span{0, 120 * hour}, 0, 0, "60 80 100"},
		{"one bulk load", span{0, 2 * hour}, 0, 0, "24 24 24"},
		{"a frozen history", span{0, 1000 * hour}, 900 * hour, 0, "900 938 976"},
	} {
		line := c.span.timeline(c.span.start(minReplayDays, c.notBefore), c.lateArrival)
		if got := fmt.Sprint(line[0]/hour, line[1]/hour, line[2]/hour); got != c.want {
			t.Errorf("%s: stops at hours %s, want %s", c.name, got, c.want)
		}
	}
}

func TestWorkShareNeedsARealMeasurement(t *testing.T) {
	for _, c := range []struct {
		result Result
		want   string
	}{
		{Result{IncrementalSeconds: new(0.1), FullSeconds: new(0.9)}, "no saving can be read"},
		{Result{IncrementalSeconds: new(2.0), FullSeconds: new(20.0)}, "10% of the work"},
		{Result{IncrementalSeconds: new(2.0), FullSeconds: new(20.0), IncrementalBytes: new(int64(3 << 30)), FullBytes: new(int64(4 << 30))}, "75% of the work"},
		{Result{IncrementalSeconds: new(2.0), FullSeconds: new(20.0), IncrementalBytes: new(int64(10)), FullBytes: new(int64(400))}, "no saving can be read"},
	} {
		if (&trial{result: &c.result}).weigh(); !strings.Contains(c.result.costText(), c.want) {
			t.Errorf("got %q, want %q", c.result.costText(), c.want)
		}
	}
}

func TestAResultHoldsNoSecretAndNoCell(t *testing.T) {
	secrets := &secret.Set{}
	secrets.Add("hunter2")
	cell := strings.Repeat("jane.doe@example.com\n", 30)
	message := "Database Error in model m (models/hunter2.sql)\n  invalid input syntax for type integer: " + cell
	for _, showValues := range []bool{false, true} {
		var stored string
		s := &session{sandbox: &sandbox{dir: "copy"}, Options: Options{
			Project: &manifest.Project{}, Secrets: secrets, ShowValues: showValues, Concluded: func(r *Result) { stored = r.Summary },
		}}
		r := &Result{}
		s.abandon(&trial{result: r}, "It lacks the column md5('hunter2').", s.tidy(message))
		if stored != "It lacks the column md5('*****')." || strings.Contains(*r.Error, "hunter2") || strings.Contains(*r.Error, "jane") != showValues {
			t.Errorf("with values shown: %t, it stores %q and prints %q", showValues, stored, *r.Error)
		}
	}
}

func TestSandboxFollowsLinksAndOutsideFolders(t *testing.T) {
	dir := t.TempDir()
	const macro = "{% macro generate_schema_name(a, b) %}prod{% endmacro %}"
	for name, text := range map[string]string{
		"shop/dbt_project.yml": "name: shop\nmacro-paths: [../shared]\npackages-install-path: \"{{ env_var('PACKAGES', 'vendor') }}\"\n" +
			"on-run-end: &hook drop table x\nvars: {a: *hook, b: yes}\nflags: {fail_fast: true, other: 1}\n",
		"shop/profiles.yml":     "secret",
		"shop/vendor/README":    "",
		"shared/names.sql":      macro,
		"local/dbt_project.yml": "name: helpers\non-run-start: drop table y\n",
		"local/models/m.sql":    "select 1",
	} {
		must(t, writeFile(filepath.Join(dir, name), []byte(text)))
	}
	if err := os.Symlink(filepath.Join(dir, "local"), filepath.Join(dir, "shop", "vendor", "linked")); err != nil {
		t.Skip(err)
	}
	must(t, os.Symlink(filepath.Join(dir, "shared"), filepath.Join(dir, "shared", "loop")))

	s, err := newSandbox(t.TempDir(), &manifest.Project{Dir: filepath.Join(dir, "shop"), Name: "shop"}, Dbt{}.getenv)
	must(t, err)
	defer func() { must(t, s.remove()) }()
	model, err := s.file("helpers", "models/m.sql")
	must(t, err)
	must(t, s.show(map[string]string{model: "select 2"}))

	for _, c := range []struct{ path, has, lacks string }{
		{filepath.Join(s.projectDir(), "dbt_project.yml"), "{a: drop table x, b: yes}", "on-run-end"},
		{filepath.Join(s.projectDir(), "dbt_project.yml"), "other: 1", "fail_fast"},
		{filepath.Join(s.projectDir(), "outside-macro-paths-0", "names.sql"), "replaced_generate_schema_name(", macro},
		{filepath.Join(s.roots["helpers"], "dbt_project.yml"), "name: helpers", "on-run-start"},
		{filepath.Join(s.projectDir(), "profiles.yml"), "", "secret"},
		{filepath.Join(dir, "shared", "names.sql"), macro, "replaced"},
		{filepath.Join(dir, "local", "models", "m.sql"), "select 1", "2"},
		{model, "select 2", "1"},
	} {
		content, _ := os.ReadFile(c.path)
		if text := string(content); !strings.Contains(text, c.has) || strings.Contains(text, c.lacks) {
			t.Errorf("%s should have %q and not %q:\n%s", c.path, c.has, c.lacks, text)
		}
	}
}
