package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type env = map[string]string

func TestLocate(t *testing.T) {
	root := writeFiles(t, files{
		"a/dbt_project.yml": "name: a", "a/models/deep/x.sql": "",
		"b/dbt_project.yml": "name: b\ntarget-path: \"{{ env_var('OUT', 'built') }}\"",
	})
	for _, tt := range []struct {
		name    string
		options LocateOptions
		env     env
		target  string
	}{
		{"nearest ancestor", LocateOptions{}, nil, "a/target"},
		{"empty variable", LocateOptions{}, env{"DBT_PROJECT_DIR": ""}, "a/target"},
		{"variable", LocateOptions{}, env{"DBT_PROJECT_DIR": "../../../b"}, "b/built"},
		{"env_var", LocateOptions{ProjectDir: filepath.Join(root, "b")}, env{"DBT_PROJECT_DIR": "x", "OUT": "out"}, "b/out"},
		{"variable over file", LocateOptions{ProjectDir: "../../../b"}, env{"DBT_TARGET_PATH": "x"}, "b/x"},
		{"engine twin", LocateOptions{}, env{"DBT_TARGET_PATH": "x", "DBT_ENGINE_TARGET_PATH": "y"}, "a/y"},
		{"flag", LocateOptions{TargetPath: filepath.Join(root, "z")}, env{"DBT_ENGINE_TARGET_PATH": "y"}, "z"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.options.WorkDir, tt.options.Getenv = filepath.Join(root, "a/models/deep"), environment(tt.env)
			project, err := Locate(tt.options)
			must(t, err)
			equal(t, project.TargetDir, filepath.Join(root, tt.target))
			equal(t, project.Dir, filepath.Join(root, project.Name))
		})
	}
}

func TestLocateErrors(t *testing.T) {
	for _, tt := range []struct {
		text    string
		options LocateOptions
		cause   string
	}{
		{"name: a", LocateOptions{ProjectDir: "elsewhere"}, "--project-dir"},
		{"name: a", LocateOptions{Vars: "x=1"}, "--vars is not a YAML mapping"},
		{"", LocateOptions{}, "has no name"},
		{"name: a\n\tb: c", LocateOptions{}, "not valid YAML: line"},
		{"name: a\nloop: &x [*x]", LocateOptions{}, "anchors"},
		{"name: a\nx: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), LocateOptions{}, "deeper than 200"},
		{"name: a\ntarget-path: \"{{ env_var('OUT') }}\"", LocateOptions{}, "target-path: needs the environment variable OUT"},
	} {
		tt.options.WorkDir, tt.options.Getenv = writeFiles(t, files{"dbt_project.yml": tt.text}), environment(nil)
		_, err := Locate(tt.options)
		failsWith(t, err, tt.cause)
	}
}

func TestNumber(t *testing.T) {
	project, err := Locate(LocateOptions{
		Vars: "{flag: 3, bad_flag: true}", Getenv: environment(env{"N": " 2.5 ", "DBT_ENV_SECRET_N": "hunter2"}),
		WorkDir: writeFiles(t, files{"dbt_project.yml": `
name: shop
vars:
  shop: {scoped: 2, flag: 2}
  other: {global: 9}
  global: 1_000
  scoped: 1
  flag: 1
  blank:
  rendered: "{{ env_var('N') }}"
  secret: "{{ env_var('DBT_ENV_SECRET_N') }}"
  word: ten
  nan: NaN
  list: [1]`})})
	must(t, err)
	for name, want := range map[string]float64{"global": 1000, "scoped": 2, "flag": 3, "rendered": 2.5, "blank": 7, "unset": 7} {
		got, err := project.Number(name, 7)
		if got != want || err != nil {
			t.Errorf("%s = %v, %v; want %v", name, got, err, want)
		}
	}
	for name, cause := range map[string]string{
		"word": `dbt_project.yml: var word is "ten"`, "bad_flag": `--vars: var bad_flag is "true"`,
		"nan": "not a number", "list": "not a single value", "secret": "reads the secret",
	} {
		_, err := project.Number(name, 7)
		failsWith(t, err, name, cause)
	}
}

func TestPath(t *testing.T) {
	root := writeFiles(t, files{"real/models/a.sql": "", "outside/b.sql": ""})
	for link, to := range map[string]string{
		"shop": "real", "real/alias": "models", "real/out": "../outside", "real/b.sql": "../outside/b.sql", "real/dangling": "../nowhere",
	} {
		if err := os.Symlink(to, filepath.Join(root, link)); err != nil {
			t.Skip("cannot make symbolic links:", err)
		}
	}
	project := &Project{Dir: filepath.Join(root, "shop")}
	for relative, want := range map[string]string{
		`models\a.sql`: "models/a.sql", "alias/a.sql": "alias/a.sql", "new/file.sql": "new/file.sql", "out/../..x.sql": "..x.sql",
	} {
		got, err := project.Path(relative)
		must(t, err)
		equal(t, got, filepath.Join(project.Dir, want))
	}
	for _, relative := range []string{
		"", "../outside/b.sql", `models\..\..\outside`, filepath.Join(root, "outside"), `C:\x.sql`, "c:x.sql", `\\server\x`,
		"out/b.sql", "out/new/file.sql", "b.sql", "dangling", "a\x00b",
	} {
		if got, err := project.Path(relative); err == nil {
			t.Errorf("Path(%q) = %q, want an error", relative, got)
		}
	}
}
