package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/incrementalize/incrementalize/internal/demo"
	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
)

var repository = filepath.Join("..", "..")

func readPage(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func TestReadmeShowsWhatTheDemoPrints(t *testing.T) {
	if !demo.HasWarehouse {
		t.Skip("the README shows the demo with DuckDB, which needs cgo")
	}
	readme := readPage(t, filepath.Join(repository, "README.md"))
	output, stable := demoTour(t, filepath.Join(gittest.Folder(t), "shop"), time.Now())
	for language, printed := range map[string]string{"console": output, "diff": stable["order_summaries.patch"]} {
		_, sample, _ := strings.Cut(readme, "```"+language+"\n")
		sample, _, _ = strings.Cut(sample, "```")
		if sample == "" || !strings.Contains(printed, sample) {
			t.Errorf("the README's %s sample is not part of:\n%s", language, printed)
		}
	}
}

func TestManualLinksLeadToFiles(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	pages, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	readme := filepath.Join(repository, "README.md")
	for _, page := range append(pages, readme) {
		for _, match := range link.FindAllStringSubmatch(readPage(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if page != readme && !strings.Contains(readPage(t, readme), "docs/"+filepath.Base(page)) {
			t.Errorf("the README does not list %s", page)
		}
	}
}
