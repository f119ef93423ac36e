package app

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// staleError means that running dbt again would mend the problem.
type staleError string

func (e staleError) Error() string { return string(e) }

// ReadFile returns a file of the project. The path cannot lead outside it.
func (w *Workspace) ReadFile(path string) (string, error) {
	absolute, err := w.Project.Path(path)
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
func (w *Workspace) Source(node *manifest.Node) (string, error) {
	source, err := w.ReadFile(node.Path)
	if err == nil && node.RawCode != "" && !rewrite.Matches(source, node.RawCode) {
		err = staleError(node.Path + " has changed since dbt last ran")
	}
	return source, err
}

// patchable returns a model's file, or says why no patch can be made for it.
func (w *Workspace) patchable(node *manifest.Node) (string, *rules.Finding) {
	source, err := w.Source(node)
	if err == nil && w.Project.Target(node.Path) != "" {
		err = w.checkUnshared(node)
	}
	if _, stale := errors.AsType[staleError](err); stale {
		return "", &rules.Finding{Code: rules.StaleManifest, Detail: err.Error()}
	}
	if err != nil {
		return "", &rules.Finding{Code: rules.UnreachableFile, Detail: err.Error()}
	}
	return source, nil
}

// checkUnshared refuses a file that links make the source of several models, since a patch would convert them all.
func (w *Workspace) checkUnshared(node *manifest.Node) error {
	file := cmp.Or(w.Project.Target(node.Path), node.Path)
	for _, other := range w.modelsByFile()[file] {
		if other != node {
			return fmt.Errorf("%s is also the file of %s, through a symbolic link; give each model a file of its own", file, Name(other))
		}
	}
	return nil
}

func (w *Workspace) groupByFile() map[string][]*manifest.Node {
	models := map[string][]*manifest.Node{}
	for _, node := range w.Manifest.Nodes {
		if node.Kind == manifest.Model && node.Package == w.Manifest.ProjectName {
			file := cmp.Or(w.Project.Target(node.Path), node.Path)
			models[file] = append(models[file], node)
		}
	}
	return models
}

// place tells a patch what git must know of where its files lie.
func (w *Workspace) place(patch *rewrite.Patch) {
	patch.FolderName = filepath.Base(w.Project.Dir)
	for i, file := range patch.Files {
		patch.Files[i].Target = w.Project.Target(file.Path)
	}
}

// FileProblem is the cause and the next step when the state of a model's file kept it from being assessed, or else "".
func (r *Recommendation) FileProblem() string {
	for _, reason := range r.Reasons {
		if reason.Code == rules.StaleManifest {
			return reason.Detail + runDbtAgain
		}
		if reason.Code == rules.UnreachableFile {
			return reason.Detail
		}
	}
	return ""
}

const runDbtAgain = "; run `dbt build` or `dbt compile`, then try again"

// editor opens a model's file for patching, or says why it cannot be patched.
func (w *Workspace) editor(node *manifest.Node, inlined parse.Span) (*rewrite.Editor, *rules.Finding) {
	if node.Language == "python" {
		return nil, &rules.Finding{Code: rules.PythonModel}
	}
	source, obstacle := w.patchable(node)
	if obstacle != nil {
		return nil, obstacle
	}
	if node.Config.Materialized == "table" && node.Config.RefreshByUnit != "" {
		return nil, &rules.Finding{Code: rules.CannotEdit, Detail: "it still holds an exact patch; set materialized back to incremental, or revert the rest of that patch"}
	}
	editor, err := rewrite.NewEditor(rewrite.Model{
		Path: node.Path, Source: source, Adapter: w.Manifest.Adapter, Compiled: node.CompiledCode, Inlined: rewrite.Span(inlined),
		Materialized: w.inheritedMaterialized(node),
	})
	if err != nil {
		return nil, &rules.Finding{Code: rules.CannotEdit, Detail: err.Error()}
	}
	return editor, nil
}

// unitTests returns the YAML files that must be mended for the project to keep parsing.
func (w *Workspace) unitTests(node *manifest.Node) ([]rewrite.UnitTests, error) {
	var files []rewrite.UnitTests
	for _, test := range node.UnitTests {
		if test.OverridesIncremental != nil && !*test.OverridesIncremental {
			continue
		}
		i := slices.IndexFunc(files, func(f rewrite.UnitTests) bool { return f.Path == test.Path })
		if i < 0 {
			source, err := w.ReadFile(test.Path)
			if err != nil {
				return nil, fmt.Errorf("the unit test %s needs an is_incremental override, but %w", test.Name, err)
			}
			i, files = len(files), append(files, rewrite.UnitTests{Path: test.Path, Source: source})
		}
		files[i].Names = append(files[i].Names, node.Name+"."+test.Name)
	}
	return files, nil
}

// lineFinder remembers the lines found in one model, since all its descendants inherit the same findings.
type lineFinder struct {
	sync.Mutex
	lines map[int]rewrite.Line
}

// line returns the line of a model's file that explains an offset in its compiled SQL, if any does.
func (w *Workspace) line(node *manifest.Node, offset int) rewrite.Line {
	entry, _ := w.lines.LoadOrStore(node.UniqueID, &lineFinder{})
	finder := entry.(*lineFinder)
	finder.Lock()
	defer finder.Unlock()
	if line, ok := finder.lines[offset]; ok {
		return line
	}
	source := node.RawCode
	if node.Package == w.Manifest.ProjectName {
		// The manifest's copy is trimmed, which would shift the lines.
		if file, err := w.Source(node); err == nil {
			source = file
		}
	}
	model := rewrite.Model{Source: source, Compiled: node.CompiledCode, Inlined: rewrite.Span(parse.Inlined(node.CompiledCode, w.Dialect))}
	if finder.lines == nil {
		finder.lines = map[int]rewrite.Line{}
	}
	if editor, err := rewrite.NewEditor(model); err == nil {
		finder.lines[offset] = editor.Line(offset)
	}
	return finder.lines[offset]
}

// folderSetting is a key of dbt_project.yml that lists folders, with dbt's default.
type folderSetting struct{ key, fallback string }

var (
	testFolders  = folderSetting{"test-paths", "tests"}
	macroFolders = folderSetting{"macro-paths", "macros"}
)

// firstFolder is the first of a setting's folders that lies in the project.
func (w *Workspace) firstFolder(setting folderSetting) string {
	var settings map[string]yaml.Node
	var folders []string
	if text, err := w.ReadFile("dbt_project.yml"); err == nil && yaml.Unmarshal([]byte(text), &settings) == nil {
		_ = new(settings[setting.key]).Decode(&folders) // anything but a list leaves the default
	}
	for _, folder := range folders {
		if folder = path.Clean(filepath.ToSlash(folder)); filepath.IsLocal(folder) {
			return folder
		}
	}
	return setting.fallback
}

func isMissing(err error) bool {
	_, stale := errors.AsType[staleError](err)
	return stale
}
