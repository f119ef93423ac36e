package project

import (
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/secret"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
)

// ordinary matches a value that our own reports may hold by chance: a short one, a word, a number or a time.
var ordinary = regexp.MustCompile(`^(?:.{0,7}|[A-Za-z][a-z_]*|[\d :.TZ+-]+)$`)

// HideEnvironment guards against a value that a model reads with env_var coming back from the warehouse or from dbt,
// as in the name of a column that has no alias. Reports do not rely on it, for they never quote compiled SQL.
func HideEnvironment(secrets *secret.Set, project *manifest.Project, m *manifest.Manifest) {
	const shortestLiteral = 4 // '1' and 'day' are in our own SQL
	for _, value := range project.Environment(m) {
		// Reports must be able to say where a table is.
		isName := func(n *manifest.Node) bool {
			return strings.Contains(n.RelationName, value) || strings.Contains(n.Name, value)
		}
		switch {
		case len(value) < shortestLiteral || slices.ContainsFunc(m.Nodes, isName):
		case ordinary.MatchString(value):
			secrets.Add("'" + value + "'")
		default:
			secrets.Add(value)
		}
	}
}

// MaskedSQL is a model's compiled SQL without its comments, and with each constant that Jinja wrote masked.
func (p *Project) MaskedSQL(node *manifest.Node) string {
	var source strings.Builder
	for _, n := range p.Upstream([]*manifest.Node{node}) {
		if n == node || n.Config.Materialized == "ephemeral" {
			source.WriteString(n.RawCode + "\n")
		}
	}
	tokens, _ := parse.Tokens(node.CompiledCode, p.Dialect) // the analysis reports SQL that cannot be read
	var sql strings.Builder
	copied := 0
	for _, token := range tokens {
		gap := node.CompiledCode[copied:token.Start]
		if strings.TrimSpace(gap) != "" {
			gap = "\n"
		}
		if (token.Kind == parse.TokenString || token.Kind == parse.TokenNumber) && !strings.Contains(source.String(), token.Text) {
			token.Text = "'" + secret.Mask + "'"
		}
		sql.WriteString(gap + token.Text)
		copied = token.End
	}
	return sql.String()
}
