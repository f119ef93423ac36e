package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func connect(t *testing.T, profiles string, variables env) (*Connection, error) {
	t.Helper()
	project, err := Locate(LocateOptions{Vars: "role: loader", Getenv: environment(variables), WorkDir: writeFiles(t, files{
		"dbt_project.yml": "name: shop\nprofile: shop", "profiles.yml": profiles,
	})})
	must(t, err)
	return project.Connection()
}

type login struct {
	User     string
	Password string `yaml:"password"`
}

type settings struct {
	Login   login          `yaml:",inline"`
	Role    string         `yaml:"role"`
	Port    int            `yaml:"port"`
	Threads *int           `yaml:"threads"`
	Retries int            `yaml:"retries"`
	TLS     bool           `yaml:"tls"`
	Reuse   bool           `yaml:"reuse"`
	Scopes  []string       `yaml:"scopes"`
	Keyfile map[string]any `yaml:"keyfile_json"`
}

func TestDecode(t *testing.T) {
	c, err := connect(t, `
base: &base {type: postgres, user: 007, port: 1, reuse: yes}
more: &more {user: loses, threads: "{{ env_var('THREADS', default=4) | int }}"}
shop:
  target: "{{ env_var('TARGET', 'dev') }}"
  outputs:
    prod: {type: postgres, password: "{{ env_var('UNSET') }}"}
    dev:
      port: "{{ env_var('PORT') }}"
      <<: [*base, *more]
      password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}"
      role: "{% if env_var('TLS') == '1' %}{{ var('role') | upper }}{% endif %}"
      tls: "{{ env_var('TLS') }}"
      retries:
      unread: "{{ env_var('UNSET') }}"
      scopes: [a, "{{ 'b' | as_text }}"]
      keyfile_json:
        client_id: "{{ env_var('PORT') }}"
        private_key: "{{ env_var('KEY') }}"
        n: "{{ '3' | as_number }}"
        ok: "{{ true | as_bool }}"
`, env{"PORT": "05432", "TLS": "1", "DBT_ENV_SECRET_PASSWORD": "null", "KEY": "<a>\r\n{{ b }}\n"})
	must(t, err)
	equal(t, c.String(), "profile shop, target dev (postgres)")
	got := settings{Retries: 2}
	must(t, c.Decode(&got))
	equal(t, got, settings{
		Login: login{User: "007", Password: "null"}, Role: "LOADER", Port: 5432, Threads: new(4), Retries: 2, TLS: true, Reuse: true,
		Scopes:  []string{"a", "b"},
		Keyfile: map[string]any{"client_id": "05432", "private_key": "<a>\r\n{{ b }}\n", "n": 3, "ok": true},
	})
}

func TestProfileErrorsKeepSecrets(t *testing.T) {
	for setting, cause := range map[string]string{
		`port: hunter2`:                         "port: must be a number",
		`tls: "{{ env_var('SECRET') }}"`:        "tls: must be true or false",
		`keyfile_json: hunter2`:                 "keyfile_json: must be a mapping",
		`password: {{ env_var('hunter2') }}`:    "password: must be a single value; put quotes",
		`password: *hunter2`:                    "needs quotes",
		`password: "hunter2`:                    "not valid YAML",
		`password: "hunter2{{"`:                 "password: its Jinja",
		`password: "hunter2{% if"`:              "password: its Jinja",
		`password: "{{ hunter2 }}"`:             "password: its Jinja",
		`password: "{{ 'hunter2' | nope }}"`:    "password: its Jinja",
		`password: "{{ env_var('hunter2 }}"`:    "password: its Jinja",
		`password: "hunter2{{ env_var('A') }}"`: "password: needs the environment variable A",
	} {
		t.Run(setting, func(t *testing.T) {
			c, err := connect(t, "shop:\n outputs:\n  default:\n   type: postgres\n   "+setting, env{"SECRET": "hunter2"})
			if err == nil {
				err = c.Decode(&settings{})
			}
			failsWith(t, err, "profiles.yml", cause)
			if _, message, _ := strings.Cut(err.Error(), "profiles.yml"); strings.Contains(message, "hunter2") {
				t.Errorf("the secret is in %q", message)
			}
		})
	}
}

func TestPrintingAConnectionKeepsSecrets(t *testing.T) {
	c, err := connect(t, "shop: {outputs: {default: {type: postgres, password: hunter2}}}", nil)
	must(t, err)
	if printed := fmt.Sprintf("%v %+v %#v %s %#v", c, *c, *c, c, struct{ c Connection }{*c}); strings.Contains(printed, "hunter2") {
		t.Errorf("the secret is in %s", printed)
	}
}

func TestConnectionErrors(t *testing.T) {
	for _, tt := range []struct {
		profiles, cause string
		noProfile       bool
	}{
		{"", `no profile "shop" (it has none)`, true},
		{"other: {}", "(it has other)", true},
		{"shop: {target: ci, outputs: {dev: {}, prod: {}}}", `no target "ci" under outputs (it has dev, prod)`, false},
		{"shop: {outputs: {default: {}}}", "has no type", false},
	} {
		_, err := connect(t, tt.profiles, nil)
		failsWith(t, err, tt.cause)
		equal(t, errors.Is(err, ErrNoProfile), tt.noProfile)
	}
}

func TestFindingTheProfile(t *testing.T) {
	const profiles = "shop: &p {target: dev, outputs: {dev: {type: x}, ci: {type: x}}}\nother: *p"
	root := writeFiles(t, files{
		"shop/dbt_project.yml": "name: shop\nprofile: shop", "shop/profiles.yml": profiles,
		"home/.dbt/profiles.yml": profiles, "given/profiles.yml": profiles,
	})
	home := env{homeVariable(): filepath.Join(root, "home")}
	for _, tt := range []struct {
		options LocateOptions
		env     env
		want    string // folder, profile and target
	}{
		{LocateOptions{WorkDir: "shop"}, home, "shop shop dev"},
		{LocateOptions{}, home, ".dbt shop dev"},
		{LocateOptions{}, env{"DBT_PROFILES_DIR": "given", "DBT_PROFILE": "other", "DBT_ENGINE_TARGET": "ci"}, "given other ci"},
		{LocateOptions{ProfilesDir: "given", Profile: "other", Target: "ci"}, env{"DBT_PROFILES_DIR": "shop", "DBT_TARGET": "dev"}, "given other ci"},
		{LocateOptions{ProfilesDir: "absent"}, home, ""},
		{LocateOptions{}, nil, ""},
	} {
		tt.options.WorkDir, tt.options.ProjectDir = filepath.Join(root, tt.options.WorkDir), filepath.Join(root, "shop")
		tt.options.Getenv = environment(tt.env)
		project, err := Locate(tt.options)
		must(t, err)
		c, err := project.Connection()
		if tt.want == "" {
			failsWith(t, err, "--profiles-dir "+project.Dir)
			equal(t, errors.Is(err, ErrNoProfile), true)
			continue
		}
		must(t, err)
		equal(t, filepath.Base(c.Dir)+" "+c.Profile+" "+c.Target, tt.want)
	}
}
