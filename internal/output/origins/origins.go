// Package origins finds the files that a patch was worked out from, which must be committed before it is.
package origins

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/incrementalize/incrementalize/internal/output/git"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/manifest"
)

// Tracer traces a model to the files that its SQL, its settings and the tests of its keys came from.
type Tracer struct {
	project *project.Project
	// macrosNamed has the macros of the project and its packages by bare name, and builtIn the bare names of dbt's own.
	macrosNamed map[string][]*manifest.Macro
	builtIn     []string
	calls       map[string][]string // code to the bare names that it calls
	files       map[string]*originFile
}

// originFile is a file as it is on disk now.
type originFile struct {
	target string
	exists bool
	code   string // without its spacing, which dbt does not always keep
}

// New returns a tracer, which reads each file once.
func New(p *project.Project) *Tracer {
	o := &Tracer{project: p, macrosNamed: map[string][]*manifest.Macro{}, calls: map[string][]string{}, files: map[string]*originFile{}}
	for _, id := range p.Manifest.MacroIDs() {
		macro := p.Manifest.Macro(id)
		switch {
		case macro == nil:
		case macro.Package == "dbt" || macro.Package == "dbt_"+p.Manifest.Adapter:
			o.builtIn = append(o.builtIn, bareName(macro.Name))
		default:
			o.macrosNamed[bareName(macro.Name)] = append(o.macrosNamed[bareName(macro.Name)], macro)
		}
	}
	return o
}

// bareName drops the prefix by which dbt dispatches a macro, as in snowflake__cents.
func bareName(macro string) string {
	if _, name, dispatched := strings.Cut(macro, "__"); dispatched {
		return name
	}
	return macro
}

// trace is the origins of one model.
type trace struct {
	*Tracer
	nodes, macros map[string]bool // by name
	// needed is false for a file that a repository may leave out, such as an installed package's.
	needed map[string]bool
	stale  error
}

// Of returns what a model's patch was worked out from. It fails when some of that is no longer on disk.
func (o *Tracer) Of(model *manifest.Node) (git.Basis, error) {
	t := &trace{Tracer: o, nodes: map[string]bool{}, macros: map[string]bool{}, needed: map[string]bool{"package-lock.yml": false}}
	for _, name := range []string{"dbt_project.yml", "packages.yml", "dependencies.yml", "vars.yml", "catalogs.yml", ".dbtignore"} {
		t.needed[name] = o.file(name).exists
	}
	// A macro with the name of one of dbt's own takes its place for every model.
	t.call(o.builtIn)
	for _, node := range o.project.Upstream([]*manifest.Node{model}) {
		t.addNode(node)
	}
	for _, test := range model.UnitTests {
		t.add(model.Package, test.Path, "")
	}
	basis := git.Basis{WasIn: t.wasIn, MayBeIn: func(file string) bool { return isYAML(file) || strings.Contains(path.Base(file), ".sql") }}
	for _, file := range slices.Sorted(maps.Keys(t.needed)) {
		if t.needed[file] {
			basis.Files = append(basis.Files, file)
		} else {
			basis.IfTracked = append(basis.IfTracked, file)
		}
	}
	if t.stale != nil {
		return basis, t.stale
	}
	return basis, o.project.CheckUnshared(model)
}

func (t *trace) addNode(node *manifest.Node) {
	t.nodes[strings.TrimPrefix(node.SourceName+"."+node.Name, ".")] = true
	code := node.RawCode
	if isYAML(node.Path) { // dbt writes the SQL of a snapshot that YAML declares
		code = ""
	}
	t.add(node.Package, node.Path, code)
	if node.Kind == manifest.Model && node.Package == t.project.Manifest.ProjectName && code != "" && t.file(node.Path).code != project.Unspaced(code) {
		t.changed(node.Path) // a model's code is its whole file
	}
	t.add(node.Package, node.PropertiesPath, "")
	for _, test := range node.DataTests {
		// A singular test proves no key. The root project may test a package's node, so the file's package is unknown.
		if isYAML(test.Path) && t.file(test.Path).exists {
			t.add(t.project.Manifest.ProjectName, test.Path, "")
		}
	}
	for _, code := range slices.Concat([]string{node.RawCode, node.Config.SQLHeader}, node.Config.PreHooks, node.Config.PostHooks) {
		t.call(t.callsIn(code))
	}
	t.call(bareNames(node.Macros))
}

func bareNames(ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = bareName(id[strings.LastIndexByte(id, '.')+1:])
	}
	return names
}

// call adds every macro that the names may stand for, and all that those call.
func (t *trace) call(names []string) {
	for _, name := range names {
		if t.macros[name] {
			continue
		}
		t.macros[name] = true
		for _, macro := range t.macrosNamed[name] {
			t.add(macro.Package, macro.Path, macro.SQL)
			t.call(t.callsIn(macro.SQL))
			t.call(bareNames(macro.DependsOn))
		}
	}
}

var (
	jinjaTag        = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
	macroCall       = regexp.MustCompile(`(\w+)\s*\(`)
	macroDefinition = regexp.MustCompile(`\{%[-+]?\s*macro\s+(\w+)`)
)

// callsIn reads the calls from the text, because the manifest lacks those in a branch that parsing does not take.
func (o *Tracer) callsIn(code string) []string {
	names, known := o.calls[code]
	if !known {
		for _, match := range macroCall.FindAllStringSubmatch(strings.Join(jinjaTag.FindAllString(code, -1), ""), -1) {
			names = append(names, bareName(match[1]))
		}
		o.calls[code] = names
	}
	return names
}

// add notes a package's file, and the code that dbt read from it, if the manifest has that.
func (t *trace) add(owner, name, code string) {
	if name == "" || filepath.IsAbs(name) {
		return
	}
	// The root project may also describe a package's node.
	own := owner == t.project.Manifest.ProjectName || code == "" && isYAML(name) && t.file(name).exists
	if owner != t.project.Manifest.ProjectName {
		t.addFile(path.Join(t.project.PackageDir(owner), name), code, false)
		t.addFile(path.Join(t.project.PackageDir(owner), "dbt_project.yml"), "", false)
	}
	if own {
		t.addFile(name, code, true)
	}
}

func (t *trace) addFile(name, code string, own bool) {
	file := t.file(name)
	if !file.exists && !own {
		return // a package need not be installed here
	}
	if t.needed[name] = own; file.target != "" {
		t.needed[file.target] = true // as for a local package, which dbt installs as a link
	}
	if code != "" && file.code == "" {
		content, _ := os.ReadFile(filepath.Join(t.project.Dir, name)) // what cannot be read cannot be shown to match
		file.code = project.Unspaced(string(content))
	}
	if !file.exists || !strings.Contains(file.code, project.Unspaced(code)) {
		t.changed(name)
	}
}

func (t *trace) changed(name string) {
	if t.stale == nil {
		t.stale = fmt.Errorf("it depends on %s, which has changed since dbt last ran%s", name, project.RunDbtAgain)
	}
}

func (o *Tracer) file(name string) *originFile {
	if o.files[name] == nil {
		_, err := os.Stat(filepath.Join(o.project.Dir, name))
		o.files[name] = &originFile{target: o.project.Target(name), exists: err == nil}
	}
	return o.files[name]
}

func isYAML(name string) bool { return path.Ext(name) == ".yml" || path.Ext(name) == ".yaml" }

// wasIn reports whether a file's earlier text declares one of the nodes or macros. The manifest cannot say, since the
// declaration has been removed or moved.
func (t *trace) wasIn(name, text string) bool {
	if !isYAML(name) {
		stem, _, _ := strings.Cut(path.Base(name), ".sql")
		return t.nodes[stem] || slices.ContainsFunc(macroDefinition.FindAllStringSubmatch(text, -1), func(match []string) bool { return t.macros[bareName(match[1])] })
	}
	type declaration struct {
		Name, Model string
		Tables      []struct{ Name string }
	}
	var properties struct {
		Models, Seeds, Snapshots, Sources []declaration
		UnitTests                         []declaration `yaml:"unit_tests"`
	}
	_ = yaml.Unmarshal([]byte(text), &properties) // other YAML declares nothing
	var names []string
	for _, node := range slices.Concat(properties.Models, properties.Seeds, properties.Snapshots) {
		names = append(names, node.Name)
	}
	for _, test := range properties.UnitTests {
		names = append(names, test.Model)
	}
	for _, source := range properties.Sources {
		for _, table := range source.Tables {
			names = append(names, source.Name+"."+table.Name)
		}
	}
	return slices.ContainsFunc(names, func(name string) bool { return t.nodes[name] })
}
