package manifest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func TestBadArtifacts(t *testing.T) {
	const m, r, c = "manifest.json", "run_results.json", "catalog.json"
	for _, tt := range []struct{ name, file, text, cause string }{
		{"empty", m, " \n", "is empty"},
		{"truncated", m, shopManifest[:len(shopManifest)/2], "cut short"},
		{"truncated in the metadata", m, shopManifest[:40], "cut short"},
		{"broken", m, strings.Replace(shopManifest, `"nodes": {`, `"nodes" {`, 1), "not valid JSON at line 6"},
		{"text after the end", m, shopManifest + "}", "not valid JSON"},
		{"not JSON", m, "<html>", "not a JSON object"},
		{"foreign", m, `{"name": "a web app"}`, "dbt did not write it"},
		{"deep", m, manifestOf(`"x": ` + strings.Repeat("[", 1<<20)), "deeper than the limit of 200"},
		{"deep after the end", m, shopManifest + strings.Repeat("[", 1<<20), "not valid JSON"},
		{"wrong kind", m, artifact("catalog/v1", "", `"nodes": {}`), "is a dbt catalog file"},
		{"too old", m, artifact("manifest/v3", "", `"nodes": {}`), "before dbt 1.0"},
		{"too new", m, artifact("manifest/v13", "", `"nodes": {}`), "schema v13"},
		{"no nodes", m, artifact("manifest/v12", "", `"nodes": null`), `no "nodes"`},
		{"truncated results", r, `{"results": [{`, "cut short"},
		{"results of the wrong kind", r, shopManifest, "is a dbt manifest file"},
		{"truncated catalog", c, `{"nodes": {"a`, "cut short"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			target := files{m: shopManifest}
			target[tt.file] = tt.text
			_, err := load(t, target)
			failsWith(t, err, tt.file+": ", tt.cause, "; run `dbt ")
		})
	}
}

func TestMissingManifest(t *testing.T) {
	_, err := load(t, nil)
	failsWith(t, err, "manifest.json: file does not exist", "dbt build", "--target-path")
	equal(t, errors.Is(err, fs.ErrNotExist), true)

	_, err = load(t, files{"manifest.json/inside": ""})
	failsWith(t, err, "not a regular file")
}

func TestOversizedFile(t *testing.T) {
	dir := writeFiles(t, files{"manifest.json": ""})
	must(t, os.Truncate(filepath.Join(dir, "manifest.json"), MaxArtifactBytes+1))
	_, err := Load(&Project{TargetDir: dir})
	failsWith(t, err, "manifest.json", "over the limit of 2.0 GiB")
}

func TestEncodings(t *testing.T) {
	for name, saved := range map[string]encoding.Encoding{
		"BOM":      unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			save := func(text string) string {
				encoded, err := saved.NewEncoder().String(text)
				must(t, err)
				return encoded
			}
			project, err := Locate(LocateOptions{Getenv: environment(nil), WorkDir: writeFiles(t, files{
				"dbt_project.yml":      save("name: café\r\n"),
				"target/manifest.json": save(manifestOf(`"model.shop.a": {"name": "thé"}`)),
			})})
			must(t, err)
			artifacts, err := Load(project)
			must(t, err)
			equal(t, []string{project.Name, artifacts.Manifest.Nodes[0].Name}, []string{"café", "thé"})
		})
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for _, saved := range []encoding.Encoding{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), charmap.Windows1252} {
		text, err := saved.NewEncoder().String(manifestOf(`"model.shop.a": {"name": "thé"}`))
		must(t, err)
		_, err = Load(&Project{TargetDir: writeFiles(t, files{"manifest.json": text})})
		failsWith(t, err, "manifest.json", "save it as UTF-8")
	}
}

func FuzzConsume(f *testing.F) {
	f.Add("plain")
	f.Add("a\n\"b\"\\ <é>\t\x01\\")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		must(t, err)
		var want string
		must(t, json.Unmarshal(encoded, &want))
		equal(t, value(unsafe.String(&encoded[0], len(encoded))).consume(), want)
	})
}

func TestTimestamps(t *testing.T) {
	for _, text := range []value{`"2026-03-01T08:00:00Z"`, `"2026-03-01 09:00:00.0+0100"`, `"2026-03-01T08:00:00"`} {
		equal(t, text.time(), time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC))
	}
}

// Decoding runs before validation has finished, so it must survive any text.
func FuzzDecode(f *testing.F) {
	f.Add(shopManifest)
	f.Add(`{"nodes": {"model.a": {"name": "\`)
	f.Add(`{"a\u0062": "\\\"\n\/", "results": [{"timing": [}]`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := outline(text)
		if err != nil {
			return
		}
		decodeResults(doc, decodeManifest(doc, ""))
		decodeCatalog(doc).Table("model.a")
		if err := checkSyntax(text); err != nil && json.Valid([]byte(text)) {
			t.Errorf("refused valid JSON: %v", err)
		}
	})
}
