package project

import (
	"cmp"
	"slices"

	"github.com/incrementalize/incrementalize/manifest"
)

// Upstream returns the nodes and everything that they read, parents before children.
func (p *Project) Upstream(nodes []*manifest.Node) []*manifest.Node {
	depths := make(map[*manifest.Node]int, len(nodes))
	var ordered []*manifest.Node
	var visit func(node *manifest.Node) int
	visit = func(node *manifest.Node) int {
		if depth, seen := depths[node]; seen {
			return depth
		}
		depths[node] = 0 // a damaged manifest may have a cycle
		depth := 0
		for _, id := range node.Parents {
			if parent := p.Manifest.Node(id); parent != nil && node.Kind == manifest.Model {
				depth = max(depth, visit(parent)+1)
			}
		}
		depths[node], ordered = depth, append(ordered, node)
		return depth
	}
	for _, node := range nodes {
		visit(node)
	}
	// Ledger format 1 knows a model by its ancestors in this very order.
	const batchSize = 256
	for batch := range slices.Chunk(ordered, batchSize) {
		slices.SortStableFunc(batch, func(a, b *manifest.Node) int { return cmp.Compare(depths[a], depths[b]) })
	}
	return ordered
}

// Parents lists a model's parents once each, in the order of their ids.
func (p *Project) Parents(node *manifest.Node) (parents []*manifest.Node) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(node.Parents))) {
		if parent := p.Manifest.Node(id); parent != nil && node.Kind == manifest.Model {
			parents = append(parents, parent)
		}
	}
	return parents
}

// InlinedInto lists a model and the ephemeral ones whose SQL is part of its own.
func (p *Project) InlinedInto(node *manifest.Node) []*manifest.Node {
	parts := []*manifest.Node{node}
	for i := 0; i < len(parts); i++ {
		for _, id := range parts[i].Parents {
			if parent := p.Manifest.Node(id); parent != nil && parent.Config.Materialized == "ephemeral" && !slices.Contains(parts, parent) {
				parts = append(parts, parent)
			}
		}
	}
	return parts
}
