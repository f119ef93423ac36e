// Package identity names a model's logic and a patch by hashes, under which the ledger keeps evidence and verdicts.
package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/project/habit"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Hasher hashes each of a project's ancestors once. It is safe for concurrent use.
type Hasher struct {
	project  *project.Project
	habits   *habit.Reader
	lineages sync.Map // node id to its lineage
}

// NewHasher returns a hasher of the project's models.
func NewHasher(p *project.Project) *Hasher { return &Hasher{project: p, habits: habit.NewReader(p)} }

// Definition is a hash of what a model computes. Evidence and verdicts from another one say nothing of this one.
//
// The model itself counts by its compiled SQL, without comments, spacing or the environment's names. Its ancestors
// count by their source, which the manifest has whether or not the last command compiled them.
func (s *Hasher) Definition(node *manifest.Node) string {
	h := sha256.New()
	s.hashNode(h, node, s.stableTokens(node, s.named(node, map[*manifest.Node]bool{})))
	s.hashParents(h, node, map[*manifest.Node]bool{})
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// FormerDefinition is the Definition that ledger format 1 knew the same SQL by. It walks all of a model's ancestors, so
// it is worked out only for what was stored under another name than the present one.
func (s *Hasher) FormerDefinition(node *manifest.Node) string {
	h, upstream := sha256.New(), s.project.Upstream([]*manifest.Node{node})
	for _, n := range upstream {
		var tokens []parse.Token
		if n == node {
			tokens = s.stableTokens(node, upstream)
		}
		s.hashNode(h, n, tokens)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// hashNode writes a node's id and its tokens or, if it has none, its source.
func (s *Hasher) hashNode(h hash.Hash, node *manifest.Node, tokens []parse.Token) {
	write := func(text string) { _, _ = io.WriteString(h, text+"\x00") }
	write(node.UniqueID)
	for _, token := range tokens {
		write(token.Text)
	}
	if len(tokens) > 0 {
		return
	}
	write(strings.Join(strings.Fields(node.RawCode), " "))
	for _, info := range s.habits.CalledMacros(node) {
		h.Write(info.Digest[:])
	}
}

// hashParents writes each parent's lineage: a hash of its source and of its own parents' lineages. Entered guards
// against the cycle that a damaged manifest may have.
func (s *Hasher) hashParents(h hash.Hash, node *manifest.Node, entered map[*manifest.Node]bool) {
	entered[node] = true
	for _, parent := range s.project.Parents(node) {
		lineage, known := s.lineages.Load(parent.UniqueID)
		if !known {
			own := sha256.New()
			if s.hashNode(own, parent, nil); !entered[parent] {
				s.hashParents(own, parent, entered)
			}
			lineage, _ = s.lineages.LoadOrStore(parent.UniqueID, own.Sum(nil))
		}
		h.Write(lineage.([]byte))
	}
}

// named lists the nodes whose relations a model's compiled SQL names: its own, its parents', and those behind an
// ephemeral parent. The longest come first, since one name may begin another.
func (s *Hasher) named(node *manifest.Node, seen map[*manifest.Node]bool) []*manifest.Node {
	nodes := []*manifest.Node{node}
	for _, parent := range s.project.Parents(node) {
		if seen[parent] {
			continue
		}
		if seen[parent] = true; parent.RelationName == "" {
			nodes = append(nodes, s.named(parent, seen)...)
		} else {
			nodes = append(nodes, parent)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *manifest.Node) int { return len(b.RelationName) - len(a.RelationName) })
	return nodes
}

// stableTokens returns a table's compiled SQL, with some nodes' names for their relations, if it is the same on every build.
func (s *Hasher) stableTokens(node *manifest.Node, named []*manifest.Node) []parse.Token {
	if node.Config.Materialized != "table" || s.habits.Of(node)&habit.ReadsClock != 0 {
		return nil
	}
	sql := node.CompiledCode
	for _, n := range named {
		if n.RelationName != "" {
			sql = strings.ReplaceAll(sql, n.RelationName, " "+n.Name+" ")
		}
	}
	tokens, _ := parse.Tokens(sql, s.project.Dialect) // without tokens the source counts instead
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
