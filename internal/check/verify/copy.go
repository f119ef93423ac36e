package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	projectFile = "dbt_project.yml"
	macroFolder = "incrementalize_macros"
)

// resourceFolders holds the settings that name a project's folders, with their defaults.
var resourceFolders = [][2]string{
	{"model-paths", "models"}, {"macro-paths", "macros"}, {"seed-paths", "seeds"}, {"snapshot-paths", "snapshots"},
	{"test-paths", "tests"}, {"analysis-paths", "analyses"}, {"function-paths", "functions"}, {"docs-paths", ""},
}

// looseFiles are what dbt reads beside dbt_project.yml. profiles.yml holds secrets, and is read where it is.
var looseFiles = []string{"packages.yml", "dependencies.yml", "package-lock.yml", "catalogs.yml", "vars.yml", ".dbtignore"}

// copyProject copies what dbt reads of a project or a package, without its run hooks. Links are followed, so that no
// edit of the copy can reach an original.
func (s *sandbox) copyProject(from, to string, isRoot bool) error {
	settings, err := readSettings(filepath.Join(from, projectFile))
	if err != nil {
		return err
	}
	s.roots[s.render(settings["name"].Value)] = to
	for _, folder := range resourceFolders {
		paths, err := s.copyFolders(from, to, folder[0], settings.list(folder[0], folder[1]))
		if err != nil {
			return err
		}
		if isRoot && folder[0] == "macro-paths" {
			paths = append(paths, macroFolder)
		}
		if len(paths) > 0 {
			settings.set(folder[0], paths)
		}
	}
	for _, name := range looseFiles {
		if err := copyTree(filepath.Join(from, name), filepath.Join(to, name), nil); err != nil {
			return err
		}
	}
	if isRoot {
		packages := cmp.Or(s.render(settings["packages-install-path"].Value), "dbt_packages")
		if err := s.copyPackages(within(from, packages), filepath.Join(to, "dbt_packages")); err != nil {
			return err
		}
		// The default comment names the model, and query history would count these builds among its own.
		settings.set("query-comment", "incrementalize verify")
	}
	settings.disarm()
	content, err := yaml.Marshal(settings)
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(to, projectFile), content)
}

// copyFolders returns where the folders are in the copy. One that lay outside the project is brought inside.
func (s *sandbox) copyFolders(from, to, setting string, paths []string) ([]string, error) {
	for i, path := range paths {
		path = filepath.FromSlash(s.render(path))
		if paths[i] = path; !filepath.IsLocal(path) {
			paths[i] = fmt.Sprintf("outside-%s-%d", setting, i)
		}
		if err := copyTree(within(from, path), filepath.Join(to, paths[i]), nil); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (s *sandbox) copyPackages(from, to string) error {
	entries, err := os.ReadDir(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		dir := filepath.Join(from, entry.Name())
		if _, missing := os.Stat(filepath.Join(dir, projectFile)); missing == nil {
			err = errors.Join(err, s.copyProject(dir, filepath.Join(to, entry.Name()), false))
		}
	}
	return err
}

// copyTree copies a file or a folder, if it exists. above holds the folders that it is inside, to stop a loop of links.
func copyTree(from, to string, above []fs.FileInfo) error {
	info, err := os.Stat(from)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		content, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return writeFile(to, []byte(guarded(from, string(content))))
	case !info.IsDir() || info.Name() == ".git" || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return nil
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		err = errors.Join(err, copyTree(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), append(above, info)))
	}
	return err
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

var envVar = regexp.MustCompile(`\{\{\s*env_var\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}`)

// render fills in the environment variables of a path.
func (s *sandbox) render(text string) string {
	return envVar.ReplaceAllStringFunc(text, func(call string) string {
		arguments := envVar.FindStringSubmatch(call)
		if value, found := s.getenv(arguments[1]); found {
			return value
		}
		return arguments[2]
	})
}

// settings is a dbt_project.yml. Its values stay nodes, so that each is written back as it was spelled.
type settings map[string]yaml.Node

func readSettings(path string) (settings, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(content, &root); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(root.Content) == 0 || root.Content[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s is not a YAML mapping", path)
	}
	// As in dbt, the last of two equal keys wins.
	s := settings{}
	for pair := range slices.Chunk(root.Content[0].Content, 2) {
		s[pair[0].Value] = *expand(pair[1], 0)
	}
	return s, nil
}

// expand replaces aliases by their values, since keys are removed and reordered.
func expand(node *yaml.Node, depth int) *yaml.Node {
	const maxDepth = 100 // an anchor may hold its own alias
	if node.Alias != nil && depth < maxDepth {
		return expand(node.Alias, depth+1)
	}
	expanded := *node
	expanded.Anchor = ""
	expanded.Content = each(node.Content, func(child *yaml.Node) *yaml.Node { return expand(child, depth+1) })
	return &expanded
}

func (s settings) list(key, fallback string) []string {
	if node, found := s[key]; found {
		return each(node.Content, func(item *yaml.Node) string { return item.Value })
	}
	return strings.Fields(fallback)
}

func (s settings) set(key string, value any) {
	var node yaml.Node
	_ = node.Encode(value) // it is given only plain values and nodes
	s[key] = node
}

// disarm removes what runs SQL of its own, writes elsewhere, or lets one model's trouble stop the others.
func (s settings) disarm() {
	for _, key := range []string{"on-run-start", "on-run-end", "target-path", "log-path", "packages-install-path", "clean-targets"} {
		delete(s, key)
	}
	if flags, found := s["flags"]; found {
		var kept []*yaml.Node
		for pair := range slices.Chunk(flags.Content, 2) {
			if !slices.Contains([]string{"fail_fast", "warn_error", "warn_error_options"}, pair[0].Value) {
				kept = append(kept, pair...)
			}
		}
		flags.Content = kept
		s["flags"] = flags
	}
}
