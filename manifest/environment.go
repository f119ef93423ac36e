package manifest

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SecretPrefix starts the name of each environment variable that dbt keeps out of its own output.
const SecretPrefix = "DBT_ENV_SECRET_"

var envVarCall = regexp.MustCompile(`env_var\s*\(\s*(?:var\s*=\s*)?\\?['"]([^'"\\]+)`)

func envVarsIn(code string) (names []string) {
	if strings.Contains(code, "env_var") {
		for _, match := range envVarCall.FindAllStringSubmatch(code, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// Environment returns the values, as they are set now, of the variables that can reach a model's SQL: those that
// models, their hooks, macros and the project's vars read with env_var.
func (p *Project) Environment(m *Manifest) (values []string) {
	names := p.envVarsOfVars()
	for _, node := range m.Nodes {
		names = append(names, envVarsIn(node.RawCode)...)
		for _, hook := range slices.Concat(node.Config.PreHooks, node.Config.PostHooks) {
			names = append(names, envVarsIn(hook)...)
		}
	}
	for _, body := range m.macros {
		names = append(names, envVarsIn(string(body))...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if value, _ := p.getenv(name); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func (p *Project) envVarsOfVars() (names []string) {
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		names = append(names, envVarsIn(node.Value)...)
		for _, child := range node.Content {
			visit(resolve(child))
		}
	}
	if vars := p.settings["vars"]; vars != nil {
		visit(vars)
	}
	return names
}
