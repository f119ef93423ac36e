package demo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

func unpacked(t *testing.T) *Shop {
	t.Helper()
	// dbt reports real paths, and on macOS the temporary folder is behind a link.
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	shop, err := Unpack(dir, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return shop
}

func artifact(t *testing.T, name string) []byte {
	t.Helper()
	content, err := readArtifact(name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestManifestHoldsEachSource(t *testing.T) {
	files, err := sources()
	if err != nil {
		t.Fatal(err)
	}
	checksums := map[string]string{}
	for _, node := range gjson.GetBytes(artifact(t, manifestFile), "nodes").Map() {
		checksums[node.Get("original_file_path").String()] = node.Get("checksum.checksum").String()
	}
	for name, content := range files {
		want := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSpace(string(content)))))
		if extension := path.Ext(name); (extension == ".sql" || extension == ".csv") && checksums[name] != want {
			t.Errorf("%s is not what dbt built; run `go test ./internal/demo -run TestArtifacts -update`", name)
		}
	}
}

func TestArtifactsNameNoMachineOrUser(t *testing.T) {
	private := regexp.MustCompile(`"(/\w|[A-Z]:\\\\)[^"]*"|"user_id": "[^"]*"`)
	for _, name := range []string{manifestFile, resultsFile, catalogFile} {
		if found := private.Find(artifact(t, name)); found != nil {
			t.Errorf("%s holds %s", name, found)
		}
	}
}

func TestUnpackRefusesOtherFolders(t *testing.T) {
	dir := t.TempDir()
	gittest.Write(t, dir, map[string]string{"README.md": "mine"})
	for target, want := range map[string]string{dir: "is not an earlier demo", filepath.Join(dir, "README.md"): "name a new or empty folder"} {
		if _, err := Unpack(target, time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Unpack(%s) = %v, want %q", target, err, want)
		}
	}
	entries, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(filepath.Join(dir, "README.md")); string(content) != "mine" || len(entries) != 1 {
		t.Errorf("the folder was changed: %q, %v", content, entries)
	}
}

func TestUnpackAgainResetsOnlyItsOwnFiles(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on PATH")
	}
	dir, elsewhere := gittest.Folder(t), filepath.Join(t.TempDir(), "other.git")
	unpack := func() {
		t.Helper()
		t.Setenv("GIT_DIR", elsewhere)
		shop, err := Unpack(dir, time.Now())
		if err == nil {
			err = shop.Commit(t.Context())
		}
		if err = errors.Join(err, os.Unsetenv("GIT_DIR")); err != nil {
			t.Fatal(err)
		}
	}
	unpack()
	gittest.Write(t, dir, map[string]string{"notes.txt": "mine", "models/marts/dim_books.sql": "select 1", "target/old.json": "{}"})
	unpack()
	if status := gittest.Run(t, dir, "status", "--short", "--ignored"); strings.TrimSpace(status) != "?? notes.txt\n!! "+markerFile {
		t.Errorf("git status:\n%s", status)
	}
	if log := gittest.Run(t, dir, "log", "--format=%s"); strings.TrimSpace(log) != "Unpack the bookshop" {
		t.Errorf("git log:\n%s", log)
	}
	if _, err := os.Stat(elsewhere); err == nil {
		t.Error("git followed GIT_DIR out of the demo")
	}
}
