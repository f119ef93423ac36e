package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const profilesFile = "profiles.yml"

// ErrNoProfile is matched by the error of [Project.Connection] when there is no
// profiles.yml, the project names no profile, or the file lacks that profile.
var ErrNoProfile = errors.New("no dbt profile")

// Connection is the selected output of profiles.yml. Its settings can be had
// only through [Connection.Decode], so printing it shows no secret.
type Connection struct {
	Profile string
	Target  string
	// Type is the adapter, such as "snowflake".
	Type string
	// Dir is the absolute path of the folder that holds profiles.yml.
	Dir string

	// A function, because fmt can print through a pointer but not through this.
	settings func() (*yaml.Node, renderer)
}

// String names the profile, the target and the adapter.
func (c Connection) String() string {
	return fmt.Sprintf("profile %s, target %s (%s)", c.Profile, c.Target, c.Type)
}

// Connection reads profiles.yml and selects a profile and a target as dbt does.
// It renders none of the target's settings but its type.
func (p *Project) Connection() (*Connection, error) {
	name, err := p.setting(p.flag(p.options.Profile, "PROFILE"), "profile")
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("%w: %s names none; add `profile:` to it, or pass --profile", ErrNoProfile, p.file())
	}
	dir, err := p.findProfilesDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, profilesFile)
	root, err := readYAML(path)
	if err != nil {
		return nil, err
	}
	profiles := fields(root)
	if profiles[name] == nil {
		return nil, fmt.Errorf("%w: %s has no profile %q (it has %s); add it, or pass --profile or --profiles-dir",
			ErrNoProfile, path, name, mappingNames(profiles))
	}
	c := &Connection{Profile: name, Target: p.flag(p.options.Target, "TARGET"), Dir: dir}
	if err := c.selectOutput(fields(profiles[name]), p.renderer()); err != nil {
		return nil, fmt.Errorf("%s: profile %s: %w", path, name, err)
	}
	return c, nil
}

func (p *Project) findProfilesDir() (string, error) {
	dirs := []string{p.options.WorkDir}
	if given := p.flag(p.options.ProfilesDir, "PROFILES_DIR"); given != "" {
		dirs[0] = absolute(p.options.WorkDir, given)
	} else if home, _ := p.getenv(homeVariable()); home != "" {
		dirs = append(dirs, filepath.Join(home, ".dbt"))
	}
	for _, dir := range dirs {
		if holds(dir, profilesFile) {
			return dir, nil
		}
	}
	remedy := "point --profiles-dir at the folder that has it"
	if holds(p.Dir, profilesFile) {
		remedy = "to use the project's own, pass --profiles-dir " + p.Dir
	}
	return "", fmt.Errorf("%w: there is no %s in %s; %s", ErrNoProfile, profilesFile, strings.Join(dirs, " or "), remedy)
}

func homeVariable() string {
	if runtime.GOOS == "windows" {
		return "USERPROFILE"
	}
	return "HOME"
}

func (c *Connection) selectOutput(profile map[string]*yaml.Node, r renderer) (err error) {
	if c.Target == "" {
		if c.Target, err = r.text(profile["target"]); err != nil {
			return fmt.Errorf("target: %w", err)
		}
	}
	c.Target = cmp.Or(c.Target, "default")
	outputs := fields(profile["outputs"])
	output := outputs[c.Target]
	if !isMapping(output) {
		return fmt.Errorf("has no target %q under outputs (it has %s); add it, or pass --target", c.Target, mappingNames(outputs))
	}
	if c.Type, err = r.text(fields(output)["type"]); err != nil {
		return fmt.Errorf("target %s: type: %w", c.Target, err)
	}
	if c.Type == "" {
		return fmt.Errorf("target %s has no type; add a line like `type: snowflake`", c.Target)
	}
	r.secrets = true
	c.settings = func() (*yaml.Node, renderer) { return output, r }
	return nil
}

// mappingNames lists the keys that hold mappings. Any other may be a mistyped line with a secret in it.
func mappingNames(entries map[string]*yaml.Node) string {
	var names []string
	for name, entry := range entries {
		if isMapping(entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "none")
}
