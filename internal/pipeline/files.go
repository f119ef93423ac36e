package pipeline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/incrementalize/incrementalize/internal/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sqlparse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// ReadFile returns a file of the project. The path cannot lead outside it.
func (w *Workspace) ReadFile(path string) (string, error) {
	absolute, err := w.Project.Path(path)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(absolute)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s no longer exists", path)
	}
	return string(content), err
}

// Source returns a model's file, or an error when it is missing or is not the code that the manifest describes.
func (w *Workspace) Source(node *manifest.Node) (string, error) {
	source, err := w.ReadFile(node.Path)
	if err == nil && node.RawCode != "" && !rewrite.Matches(source, node.RawCode) {
		err = fmt.Errorf("%s has changed since dbt last ran", node.Path)
	}
	return source, err
}

// editor opens a model's file for patching, or says why it cannot be patched.
func (w *Workspace) editor(node *manifest.Node, inlined sqlparse.Span) (*rewrite.Editor, *rules.Finding) {
	if node.Language == "python" {
		return nil, &rules.Finding{Code: rules.PythonModel}
	}
	source, err := w.Source(node)
	if err != nil {
		return nil, &rules.Finding{Code: rules.StaleManifest, Detail: err.Error()}
	}
	editor, err := rewrite.NewEditor(rewrite.Model{
		Path: node.Path, Source: source, Adapter: w.Manifest.Adapter, Compiled: node.CompiledCode, Inlined: rewrite.Span(inlined),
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
	model := rewrite.Model{Source: source, Compiled: node.CompiledCode, Inlined: rewrite.Span(shape.Inlined(node.CompiledCode, w.Dialect))}
	if finder.lines == nil {
		finder.lines = map[int]rewrite.Line{}
	}
	if editor, err := rewrite.NewEditor(model); err == nil {
		finder.lines[offset] = editor.Line(offset)
	}
	return finder.lines[offset]
}
