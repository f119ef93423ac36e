package app

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Definition is a hash of what a model computes. Evidence and verdicts from another one say nothing of this one.
//
// The model itself counts by its compiled SQL, without comments, spacing or the environment's names. Its ancestors
// count by their source, which the manifest has whether or not the last command compiled them.
func (w *Workspace) Definition(node *manifest.Node) string {
	h := sha256.New()
	w.hashNode(h, node, w.stableTokens(node, w.named(node, map[*manifest.Node]bool{})))
	w.hashParents(h, node, map[*manifest.Node]bool{})
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// formerDefinition is the Definition that ledger format 1 knew the same SQL by. It walks all of a model's ancestors, so
// it is worked out only for what was stored under another name than the present one.
func (w *Workspace) formerDefinition(node *manifest.Node) string {
	h, upstream := sha256.New(), w.Upstream([]*manifest.Node{node})
	for _, n := range upstream {
		var tokens []parse.Token
		if n == node {
			tokens = w.stableTokens(node, upstream)
		}
		w.hashNode(h, n, tokens)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// hashNode writes a node's id and its tokens or, if it has none, its source.
func (w *Workspace) hashNode(h hash.Hash, node *manifest.Node, tokens []parse.Token) {
	write := func(text string) { _, _ = io.WriteString(h, text+"\x00") }
	write(node.UniqueID)
	for _, token := range tokens {
		write(token.Text)
	}
	if len(tokens) > 0 {
		return
	}
	write(strings.Join(strings.Fields(node.RawCode), " "))
	for _, info := range w.calledMacros(node) {
		h.Write(info.digest[:])
	}
}

// hashParents writes each parent's lineage: a hash of its source and of its own parents' lineages. Entered guards
// against the cycle that a damaged manifest may have.
func (w *Workspace) hashParents(h hash.Hash, node *manifest.Node, entered map[*manifest.Node]bool) {
	entered[node] = true
	for _, parent := range w.parentsByID(node) {
		lineage, known := w.lineages.Load(parent.UniqueID)
		if !known {
			own := sha256.New()
			if w.hashNode(own, parent, nil); !entered[parent] {
				w.hashParents(own, parent, entered)
			}
			lineage, _ = w.lineages.LoadOrStore(parent.UniqueID, own.Sum(nil))
		}
		h.Write(lineage.([]byte))
	}
}

func (w *Workspace) parentsByID(node *manifest.Node) (parents []*manifest.Node) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(node.Parents))) {
		if parent := w.Manifest.Node(id); parent != nil && node.Kind == manifest.Model {
			parents = append(parents, parent)
		}
	}
	return parents
}

// named lists the nodes whose relations a model's compiled SQL names: its own, its parents', and those behind an
// ephemeral parent. The longest come first, since one name may begin another.
func (w *Workspace) named(node *manifest.Node, seen map[*manifest.Node]bool) []*manifest.Node {
	nodes := []*manifest.Node{node}
	for _, parent := range w.parentsByID(node) {
		if seen[parent] {
			continue
		}
		if seen[parent] = true; parent.RelationName == "" {
			nodes = append(nodes, w.named(parent, seen)...)
		} else {
			nodes = append(nodes, parent)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *manifest.Node) int { return len(b.RelationName) - len(a.RelationName) })
	return nodes
}

// stableTokens returns a table's compiled SQL, with some nodes' names for their relations, if it is the same on every build.
func (w *Workspace) stableTokens(node *manifest.Node, named []*manifest.Node) []parse.Token {
	if node.Config.Materialized != "table" || (habitsOf(node.RawCode)|w.macroHabits(node))&readsClock != 0 {
		return nil
	}
	sql := node.CompiledCode
	for _, n := range named {
		if n.RelationName != "" {
			sql = strings.ReplaceAll(sql, n.RelationName, " "+n.Name+" ")
		}
	}
	tokens, _ := parse.Tokens(sql, w.Dialect) // without tokens the source counts instead
	return tokens
}

// PatchHash identifies what a patch does. It leaves out Jinja comments, whose figures change from day to day.
func PatchHash(patch rewrite.Patch) string {
	h := sha256.New()
	for _, file := range patch.Files {
		if !strings.HasSuffix(file.Path, ".yml") && !strings.HasSuffix(file.Path, ".yaml") {
			h.Write([]byte(essence(file.After)))
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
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
