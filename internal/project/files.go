package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// staleError means that running dbt again would mend the problem.
type staleError string

func (e staleError) Error() string { return string(e) }

// ReadFile returns a file of the project. The path cannot lead outside it.
func (p *Project) ReadFile(path string) (string, error) {
	absolute, err := p.Path(path)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(absolute)
	if errors.Is(err, fs.ErrNotExist) {
		return "", staleError(path + " no longer exists")
	}
	return string(content), err
}

// Source returns a model's file, or an error when it is missing or is not the code that the manifest describes.
func (p *Project) Source(node *manifest.Node) (string, error) {
	source, err := p.ReadFile(node.Path)
	if err == nil && node.RawCode != "" && !rewrite.Matches(source, node.RawCode) {
		err = staleError(node.Path + " has changed since dbt last ran")
	}
	return source, err
}

// CheckUnshared refuses a file that links make the source of several models, since a patch would convert them all.
func (p *Project) CheckUnshared(node *manifest.Node) error {
	file := cmp.Or(p.Target(node.Path), node.Path)
	for _, other := range p.modelsByFile()[file] {
		if other != node {
			return fmt.Errorf("%s is also the file of %s, through a symbolic link; give each model a file of its own", file, other.Label())
		}
	}
	return nil
}

func (p *Project) groupByFile() map[string][]*manifest.Node {
	models := map[string][]*manifest.Node{}
	for _, node := range p.Manifest.Nodes {
		if node.Kind == manifest.Model && node.Package == p.Manifest.ProjectName {
			file := cmp.Or(p.Target(node.Path), node.Path)
			models[file] = append(models[file], node)
		}
	}
	return models
}

// RunDbtAgain is the next step after such an error, as the end of a sentence.
const RunDbtAgain = "; run `dbt build` or `dbt compile`, then try again"

// FolderSetting is a key of dbt_project.yml that lists folders, with dbt's default.
type FolderSetting struct{ key, fallback string }

// The settings that say where new files go.
var (
	TestFolders  = FolderSetting{"test-paths", "tests"}
	MacroFolders = FolderSetting{"macro-paths", "macros"}
)

// FirstFolder is the first of a setting's folders that lies in the project.
func (p *Project) FirstFolder(setting FolderSetting) string {
	var settings map[string]yaml.Node
	var folders []string
	if text, err := p.ReadFile("dbt_project.yml"); err == nil && yaml.Unmarshal([]byte(text), &settings) == nil {
		_ = new(settings[setting.key]).Decode(&folders) // anything but a list leaves the default
	}
	for _, folder := range folders {
		if folder = path.Clean(filepath.ToSlash(folder)); filepath.IsLocal(folder) {
			return folder
		}
	}
	return setting.fallback
}

// IsStale reports whether a file is missing, or is not what the manifest describes.
func IsStale(err error) bool {
	_, stale := errors.AsType[staleError](err)
	return stale
}

// MacroPath is where the project keeps the macro file, or would.
func (p *Project) MacroPath() string {
	if macro := p.Manifest.Macro("macro." + p.Manifest.ProjectName + "." + emit.EntryMacro); macro != nil && macro.Path != "" {
		return macro.Path
	}
	return path.Join(p.FirstFolder(MacroFolders), emit.FileName)
}

// Unspaced is code without its spacing, which dbt does not always keep.
func Unspaced(code string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(code, "\ufeff")), " ")
}
