package app

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/manifest"
)

// Upstream returns the nodes and everything that they read, parents before children.
func (w *Workspace) Upstream(nodes []*manifest.Node) []*manifest.Node {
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
			if parent := w.Manifest.Node(id); parent != nil && node.Kind == manifest.Model {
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

func faultText(fault any) string {
	return fmt.Sprintf("a fault in incrementalize, worth reporting, stopped the analysis (%v)", fault)
}

// inParallel calls work with each index below n, starting them in order.
func inParallel(n, workers int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(max(1, workers))
	for i := range n {
		group.Go(func() error { work(i); return nil })
	}
	_ = group.Wait() // none fails
}

// Finding is a rule that fired, placed in the project's files.
type Finding struct {
	Code   rules.Code
	Detail string
	// Model is where it was found, which may be upstream. Line is 0 when it concerns the model as a whole.
	Model *manifest.Node
	Line  int
	// Source is the text of that line.
	Source string
}

// Locate gives a finding its file and line. One that has no place belongs to the given model.
func (w *Workspace) Locate(finding rules.Finding, model *manifest.Node) Finding {
	located := Finding{Code: finding.Code, Detail: finding.Detail, Model: model}
	if node := w.Manifest.Node(finding.At.Node); node != nil {
		if located.Model = node; node.CompiledCode != "" && node.Language != "python" && finding.At.Offset >= 0 {
			line := w.line(node, finding.At.Offset)
			located.Line, located.Source = line.Number, line.Text
		}
	}
	return located
}
