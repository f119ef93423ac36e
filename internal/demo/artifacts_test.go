//go:build cgo

package demo

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
)

var update = flag.Bool("update", false, "write the artifacts anew with real dbt")

// TestArtifacts builds the project with real dbt, and holds the embedded manifest to the one that dbt writes.
func TestArtifacts(t *testing.T) {
	dbt := dbttest.Require(t)
	shop := unpacked(t)
	var err error
	if *update {
		if !dbt.RealAdapter {
			t.Fatal("the artifacts must come from dbt-duckdb; install it")
		}
		err = shop.execute(t.Context(), shop.loadSQL(shop.lastBuild))
	} else {
		err = shop.Build(t.Context(), Nights)
	}
	if err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) {
		if output, err := dbt.Command(t.Context(), shop.Dir, args...).CombinedOutput(); err != nil {
			t.Fatalf("dbt %v: %v\n%s", args, err, output)
		}
	}
	run("build", "--full-refresh")
	if *update {
		run("docs", "generate", "--no-compile", "--target-path", "docs")
		store(t, shop.Dir, targetDir, manifestFile)
		store(t, shop.Dir, targetDir, resultsFile)
		store(t, shop.Dir, "docs", catalogFile)
		return
	}
	fresh, err := os.ReadFile(filepath.Join(shop.Dir, targetDir, manifestFile))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(essentials(fresh), essentials(artifact(t, manifestFile))); diff != "" {
		t.Errorf("the embedded manifest is stale; run this test with -update (-dbt +embedded):\n%s", diff)
	}
}

// essentials lists every node and source, with what a model's analysis depends on.
func essentials(manifest []byte) map[string]string {
	nodes := map[string]string{}
	for _, section := range []string{"nodes", "sources"} {
		for id, node := range gjson.GetBytes(manifest, section).Map() {
			if nodes[id] = node.Get("relation_name").String(); strings.HasPrefix(id, "model.") {
				nodes[id] += "\n" + node.Get("config.materialized").String() + "\n" + node.Get("compiled_code").String()
			}
		}
	}
	return nodes
}

// store keeps an artifact, without the machine's paths, the user's id and the macros that no node calls.
func store(t *testing.T, dir, folder, name string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, folder, name))
	if err != nil {
		t.Fatal(err)
	}
	content = bytes.ReplaceAll(content, []byte(dir), []byte("."))
	if id := gjson.GetBytes(content, "metadata.user_id"); id.Type == gjson.String {
		content = bytes.ReplaceAll(content, []byte(id.Raw), []byte("null"))
	}
	if macros := gjson.GetBytes(content, "macros"); macros.Exists() {
		content = bytes.Replace(content, []byte(macros.Raw), calledMacros(t, content), 1)
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if _, err := writer.Write(content); err != nil || writer.Close() != nil {
		t.Fatal("cannot compress", name, err)
	}
	if err := os.WriteFile(filepath.Join("artifacts", name+".gz"), packed.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}

func calledMacros(t *testing.T, manifest []byte) []byte {
	t.Helper()
	all, called := gjson.GetBytes(manifest, "macros").Map(), map[string]json.RawMessage{}
	var follow func(caller gjson.Result)
	follow = func(caller gjson.Result) {
		for _, id := range caller.Get("depends_on.macros").Array() {
			if macro := all[id.Str]; called[id.Str] == nil {
				called[id.Str] = json.RawMessage(macro.Raw)
				follow(macro)
			}
		}
	}
	for node := range maps.Values(gjson.GetBytes(manifest, "nodes").Map()) {
		follow(node)
	}
	text, err := json.Marshal(called)
	if err != nil {
		t.Fatal(err)
	}
	return text
}
