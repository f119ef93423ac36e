package pipeline

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"github.com/incrementalize/incrementalize/internal/jinja"
	"github.com/incrementalize/incrementalize/internal/sqlparse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Definition is a hash of what a model computes. Records and verdicts made under another one are not compared.
//
// The model itself counts by its compiled SQL, without comments, spacing or the environment's names. Its ancestors
// count by their source, which the manifest has whether or not the last command compiled them.
func (w *Workspace) Definition(node *manifest.Node) string {
	hash := sha256.New()
	write := func(text string) { _, _ = io.WriteString(hash, text+"\x00") }
	for _, n := range w.Upstream([]*manifest.Node{node}) {
		write(n.UniqueID)
		if tokens := w.stableTokens(n, n == node); len(tokens) > 0 {
			for _, token := range tokens {
				write(token.Text)
			}
			continue
		}
		write(strings.Join(strings.Fields(n.RawCode), " "))
		for _, info := range w.calledMacros(n) {
			hash.Write(info.digest[:])
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// stableTokens returns the compiled SQL's tokens, if wanted and if they are the same on every build.
func (w *Workspace) stableTokens(node *manifest.Node, wanted bool) []sqlparse.Token {
	if !wanted || node.Config.Materialized != "table" || (habitsOf(node.RawCode)|w.macroHabits(node))&readsClock != 0 {
		return nil
	}
	sql := node.CompiledCode
	for _, n := range w.Upstream([]*manifest.Node{node}) {
		if n.RelationName != "" {
			sql = strings.ReplaceAll(sql, n.RelationName, " "+n.Name+" ")
		}
	}
	tokens, _ := sqlparse.Tokens(sql, w.Dialect) // without tokens the source counts instead
	return tokens
}

// PatchHash identifies what a patch does. It leaves out Jinja comments, whose figures change from day to day.
func PatchHash(patch rewrite.Patch) string {
	hash := sha256.New()
	for _, file := range patch.Files {
		if !strings.HasSuffix(file.Path, ".yml") && !strings.HasSuffix(file.Path, ".yaml") {
			hash.Write([]byte(essence(file.After)))
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// essence is a model's source without its Jinja comments and spacing.
func essence(source string) string {
	tokens, err := jinja.Scan(source)
	if err != nil {
		return source
	}
	var words []string
	for _, token := range tokens {
		if token.Kind != jinja.Comment {
			words = append(words, strings.Fields(token.In(source))...)
		}
	}
	return strings.Join(words, " ")
}
