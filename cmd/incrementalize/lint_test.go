package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

func TestSQLFluffStillReadsPatchedModels(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sqlfluff"); err != nil {
		t.Skip("sqlfluff is not on PATH")
	}
	shop, patched := demoShop(t), map[string]string{}
	for kind, flags := range map[string][]string{"exact": nil, "plain": {"--plain"}} {
		scan := succeed(t, shop, append([]string{"scan", "--offline", "--ignore-roi", "--format", "json"}, flags...)...)
		for _, entry := range gjson.Get(scan, "recommendations").Array() {
			if source := entry.Get("dbt_model_config").Str; source != "" {
				patched[kind+"_"+filepath.Base(entry.Get("path").Str)] = source
			}
		}
	}
	if patched["exact_fct_orders.sql"] == "" || patched["plain_fct_orders.sql"] == "" {
		t.Fatalf("want patches of both kinds, got %v", patched)
	}
	lint := exec.CommandContext(t.Context(), "sqlfluff", "lint", "--templater", "jinja", "--dialect", "postgres", "--format", "json", ".")
	lint.Dir = t.TempDir()
	gittest.Write(t, lint.Dir, patched)
	report, _ := lint.Output() // it also fails on matters of style
	if !gjson.ParseBytes(report).IsArray() {
		t.Fatalf("sqlfluff printed %s", report)
	}
	for _, file := range gjson.ParseBytes(report).Array() {
		for _, violation := range file.Get("violations").Array() {
			if code := violation.Get("code").Str; code == "TMP" || code == "LXR" || code == "PRS" {
				t.Errorf("%s: %s", file.Get("filepath"), violation.Get("description"))
			}
		}
	}
}
