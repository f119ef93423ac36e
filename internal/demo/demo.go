// Package demo unpacks a sample dbt project, and plays a few nights of its builds without dbt.
//
// The project is in shop, and what real dbt wrote from it in artifacts. After changing the project, run
//
//	go test ./internal/demo -run TestArtifacts -update
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
)

const (
	// HistoryFile is the simulated export of query history, in the project's folder.
	HistoryFile = "simulated_history.csv"
	// Nights is how many builds can be played. It takes three changes between recorded builds to close a risk.
	Nights = 4

	markerFile   = ".incrementalize-demo"
	databaseFile = "bookshop.duckdb"
	targetDir    = "target"
)

//go:embed shop artifacts
var embedded embed.FS

// Shop is the unpacked project.
type Shop struct {
	// Dir holds dbt_project.yml.
	Dir string
	// lastBuild is when the last night's build starts. Everything else is dated from it.
	lastBuild time.Time
}

// Unpack writes the project's sources to dir, which must be missing, empty or an earlier demo. In an earlier demo it
// replaces what the demo wrote, and leaves other files. The shop's story ends on the day before now.
func Unpack(dir string, now time.Time) (*Shop, error) {
	if err := claim(dir); err != nil {
		return nil, err
	}
	const buildHour = 2 * time.Hour
	shop := &Shop{Dir: dir, lastBuild: now.UTC().Truncate(day).Add(buildHour - day)}
	files, err := sources()
	if err != nil {
		return nil, err
	}
	return shop, shop.replace(files, targetDir, ledger.Dir, databaseFile, databaseFile+".wal")
}

// claim marks the folder first, so that an interrupted demo can be run again.
func claim(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return fmt.Errorf("cannot unpack the demo; name a new or empty folder: %w", err)
	}
	marker := filepath.Join(dir, markerFile)
	if _, err := os.Lstat(marker); err == nil {
		return nil
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and is not an earlier demo; name a new folder, or none for a temporary one", dir)
	}
	return os.WriteFile(marker, []byte("`incrementalize demo` may reset this folder.\n"), 0o644)
}

// sources returns the files that belong in the project's repository.
func sources() (map[string][]byte, error) {
	files := map[string][]byte{
		".gitignore": []byte("/target/\n/logs/\n/.user.yml\n/*.duckdb\n/*.duckdb.wal\n/*.html\n/" + HistoryFile + "\n/" + markerFile + "\n"),
	}
	err := fs.WalkDir(embedded, "shop", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(name, "shop/")], err = embedded.ReadFile(name)
		}
		return err
	})
	return files, err
}

// replace removes the stale paths and writes the files. No link leads it outside the project.
func (s *Shop) replace(files map[string][]byte, stale ...string) error {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range stale {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Build leaves the project as `dbt build` would have on a night from 1 to [Nights]: the artifacts, the history so far
// and, if [HasWarehouse], the tables.
func (s *Shop) Build(ctx context.Context, night int) error {
	start := s.lastBuild.AddDate(0, 0, night-Nights)
	files, err := artifactsAt(start, night)
	if err != nil {
		return err
	}
	files[HistoryFile] = s.history(start)
	if err := s.replace(files); err != nil {
		return err
	}
	return s.buildTables(ctx, start)
}
