package app

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/compare"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
)

// Compare compares two tables or two schemas through the project's connection. It needs no artifacts, but takes the
// tables' keys from the manifest when there is one.
func Compare(ctx context.Context, options Options, a, b string, how compare.Options) (*compare.Report, error) {
	project, err := manifest.Locate(options.LocateOptions)
	if err != nil {
		return nil, err
	}
	conn, d, err := Dial(ctx, project, options, false)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defaults, err := profileDefaults(project, d)
	if err != nil {
		return nil, err
	}
	if artifacts, err := manifest.Load(project); err == nil {
		hideEnvironment(options.Secrets, project, artifacts.Manifest)
		how.DeclaredKey = func(relation warehouse.Relation) []string {
			for _, node := range artifacts.Manifest.Nodes {
				if node.Kind == manifest.Model && strings.EqualFold(node.Alias, relation.Name) && len(node.Keys) > 0 {
					return node.Keys[0].Columns
				}
			}
			return nil
		}
	}
	return compare.Run(ctx, conn, d, a, b, defaults, how)
}

// profileDefaults returns the database and schema that complete a short name. Each adapter has its own words for them.
func profileDefaults(project *manifest.Project, d *dialect.Dialect) (compare.Defaults, error) {
	var p struct {
		Database string `yaml:"database"`
		DBName   string `yaml:"dbname"`
		Project  string `yaml:"project"`
		Catalog  string `yaml:"catalog"`
		Path     string `yaml:"path"`
		Schema   string `yaml:"schema"`
		Dataset  string `yaml:"dataset"`
	}
	connection, err := project.Connection()
	if err == nil {
		err = connection.Decode(&p)
	}
	if d == dialect.DuckDB {
		p.Catalog, p.Schema = strings.TrimSuffix(filepath.Base(p.Path), filepath.Ext(p.Path)), cmp.Or(p.Schema, "main")
	}
	stored := func(name string) string { return d.Stored(name, d.Fold != dialect.FoldUpper) }
	return compare.Defaults{Database: stored(cmp.Or(p.Database, p.DBName, p.Project, p.Catalog)), Schema: stored(cmp.Or(p.Schema, p.Dataset))}, err
}
