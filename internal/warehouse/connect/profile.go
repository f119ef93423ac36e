package connect

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
	"github.com/incrementalize/incrementalize/manifest"
)

// ProfileBase is the folder that a relative path in the profile starts from. For dbt that is the working directory, but
// someone who runs us from a subfolder, or names a project elsewhere, means the place where dbt runs.
func ProfileBase(project *manifest.Project, dir string) string {
	if dir == "" {
		dir, _ = os.Getwd() // with no working directory, the project's will do
	}
	var profile struct {
		Path string `yaml:"path"`
	}
	if connection, err := project.Connection(); err == nil && connection.Decode(&profile) == nil && profile.Path != "" {
		if _, err := os.Stat(dir + string(os.PathSeparator) + profile.Path); err == nil {
			return dir
		}
	}
	return project.Dir
}

// Defaults returns the database and schema that complete a short name. Each adapter has its own words for them.
func Defaults(project *manifest.Project, d *dialect.Dialect) (warehouse.Relation, error) {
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
	if b, unknown := backendFor(d.Name); unknown == nil && b.file != nil {
		p.Catalog = stem(p.Path)
	}
	stored := func(name string) string { return d.Stored(name, d.Fold != dialect.FoldUpper) }
	return warehouse.Relation{Database: stored(cmp.Or(p.Database, p.DBName, p.Project, p.Catalog)), Schema: stored(cmp.Or(p.Schema, p.Dataset, d.DefaultSchema))}, err
}

// File is a database that is a file.
type File struct {
	// Path is absolute, and Catalog is the database's name in SQL.
	Path, Catalog string
}

// FileOf returns the profile's database if it is a file, and otherwise nil.
func FileOf(project *manifest.Project, workDir string) (*File, error) {
	connection, err := project.Connection()
	if err != nil {
		return nil, err
	}
	b, err := backendFor(connection.Type)
	if err != nil || b.file == nil {
		return nil, err
	}
	path, err := b.file(connection)
	if err != nil {
		return nil, err
	}
	path, err = sqldb.Resolve(path, ProfileBase(project, workDir))
	return &File{Path: path, Catalog: stem(path)}, err
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
