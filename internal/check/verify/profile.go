package verify

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scratchProfile writes a profiles.yml whose target is the user's, but opens the scratch file and attaches every other
// database read-only. schemas are production's. It returns dbt set to use the profile.
func (s *sandbox) scratchProfile(dbt Dbt, place Place, schemas []string) (Dbt, error) {
	target, err := readTarget(dbt)
	if err != nil {
		return dbt, err
	}
	if err := target.attachReadOnly(place, schemas); err != nil {
		return dbt, err
	}
	target.set("path", ScratchPath(place.File.Production, place.Schema))
	for key, node := range target {
		node = *expand(&node, 0)
		dbt.Env = moveToEnvironment(&node, dbt.Env)
		target[key] = node
	}
	content, err := yaml.Marshal(map[string]map[string]map[string]settings{dbt.Profile: {"outputs": {dbt.Target: target}}})
	if err != nil {
		return dbt, err
	}
	dbt.ProfilesDir = filepath.Join(s.dir, "profile")
	return dbt, writeFile(filepath.Join(dbt.ProfilesDir, "profiles.yml"), content)
}

// readTarget returns a target as it is written, Jinja and all.
func readTarget(dbt Dbt) (settings, error) {
	path := filepath.Join(dbt.ProfilesDir, "profiles.yml")
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if yaml.Unmarshal(content, &root) == nil && len(root.Content) > 0 {
		if target := entries(entries(entries(entries(*expand(root.Content[0], 0))[dbt.Profile])["outputs"])[dbt.Target]); len(target) > 0 {
			return target, nil
		}
	}
	// The parser's own message may quote a secret.
	return nil, fmt.Errorf("%s no longer has the target %s of the profile %s", path, dbt.Target, dbt.Profile)
}

// entries reads a mapping as dbt does: its own keys beat those that it merges, and the last of two equal keys wins.
func entries(node yaml.Node) settings {
	found := settings{}
	for i := len(node.Content) - 2; node.Kind == yaml.MappingNode && i >= 0; i -= 2 {
		if _, taken := found[node.Content[i].Value]; !taken {
			found[node.Content[i].Value] = *node.Content[i+1]
		}
	}
	merged := found["<<"]
	delete(found, "<<")
	sources := merged.Content
	if merged.Kind == yaml.MappingNode {
		sources = []*yaml.Node{&merged}
	}
	for _, source := range sources {
		for key, value := range entries(*source) {
			if _, taken := found[key]; !taken {
				found[key] = value
			}
		}
	}
	return found
}

func (s settings) attachReadOnly(place Place, schemas []string) error {
	if _, remote := s["remote"]; remote {
		return errors.New("a remote DuckDB cannot be attached read-only; choose a --target with a local file")
	}
	production, catalog := settings{}, place.File.Catalog
	production.set("path", place.File.Production)
	// dbt-duckdb pastes an alias into SQL, and takes it for target.database only if that needs no quotes.
	if _, chosen := s["database"]; place.Dialect.Ident(catalog) == catalog {
		if production.set("alias", catalog); !chosen {
			s.set("database", catalog)
		}
	} else if production.set("alias", place.Dialect.Quote(catalog)); s["database"].Value == catalog {
		delete(s, "database")
	}
	attach := append([]settings{production}, each(s["attach"].Content, func(entry *yaml.Node) settings { return entries(*entry) })...)
	for _, entry := range attach {
		if options := entries(entry["options"]); len(options) > 0 {
			delete(options, "read_only")
			entry.set("options", options)
		}
		entry.set("read_only", !strings.HasPrefix(entry["path"].Value, ":memory:"))
	}
	s.set("attach", attach)
	s.searchProduction(place, schemas)
	return nil
}

// searchProduction makes the names that SQL writes out resolve as they do in production. A view in the
// scratch file finds a schema of another database only if the search path lists it.
func (s settings) searchProduction(place Place, schemas []string) {
	session, path := entries(s["settings"]), []string{"main"}
	for key, value := range session {
		if strings.EqualFold(key, "search_path") || strings.EqualFold(key, "schema") {
			path = strings.Split(value.Value, ",")
			delete(session, key)
		}
	}
	// dbt-duckdb pastes a setting between single quotes.
	quote := func(parts ...string) string { return strings.ReplaceAll(place.Dialect.QuotePath(parts...), "'", "''") }
	for i, schema := range path {
		if !strings.Contains(schema, ".") {
			path[i] = quote(place.File.Catalog) + "." + strings.TrimSpace(schema)
		}
	}
	path = append(path, ScratchCatalog+"."+place.Schema)
	for _, schema := range schemas {
		path = append(path, quote(place.File.Catalog, schema))
	}
	session.set("search_path", strings.Join(path, ","))
	s.set("settings", session)
}

// moveToEnvironment puts a variable in place of each string, so that no secret is written to a file.
func moveToEnvironment(node *yaml.Node, env []string) []string {
	const longestWord = len("false") // dbt reads yes and off as booleans
	if node.ShortTag() == "!!str" && len(node.Value) > longestWord && !strings.Contains(node.Value, "{{") && !strings.Contains(node.Value, "{%") {
		name := fmt.Sprint("INCREMENTALIZE_SETTING_", len(env))
		env = append(env[:len(env):len(env)], name+"="+node.Value)
		node.SetString("{{ env_var('" + name + "') }}")
		node.Style = yaml.DoubleQuotedStyle
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			env = moveToEnvironment(child, env)
		}
	}
	return env
}
