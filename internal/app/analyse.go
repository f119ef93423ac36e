package app

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/shape"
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
	// Sorted by depth, neighbours rarely depend on each other, so workers rarely wait. Sorted only in batches, children
	// stay near their parents, whose summaries can then be let go.
	const batchSize = 256
	for batch := range slices.Chunk(ordered, batchSize) {
		slices.SortStableFunc(batch, func(a, b *manifest.Node) int { return cmp.Compare(depths[a], depths[b]) })
	}
	return ordered
}

// analysed is one node's place in the analysis.
type analysed struct {
	position int
	done     chan struct{}
	input    *shape.Input
	// readers counts the children that have yet to take the input. After the last, it can be collected.
	readers atomic.Int32
}

func (a *analysed) publish(input *shape.Input) {
	if a.readers.Load() > 0 {
		a.input = input
	}
	close(a.done)
}

func (a *analysed) take() *shape.Input {
	<-a.done
	input := a.input
	if a.readers.Add(-1) == 0 {
		a.input = nil
	}
	return input
}

// Analyse works out the shape of the nodes and of everything upstream, each once. It calls visit, from several
// goroutines, with each model as it was given to the analysis and as it came out. The query is large: do not keep it.
func (w *Workspace) Analyse(ctx context.Context, nodes []*manifest.Node, visit func(*manifest.Node, shape.Model, *shape.Query)) {
	ordered := w.Upstream(nodes)
	state := make(map[string]*analysed, len(ordered))
	for i, node := range ordered {
		state[node.UniqueID] = &analysed{position: i, done: make(chan struct{})}
		for _, id := range node.Parents {
			if parent := state[id]; parent != nil && parent.position < i {
				parent.readers.Add(1)
			}
		}
	}
	inParallel(len(ordered), runtime.GOMAXPROCS(0), func(i int) {
		node := ordered[i]
		own := state[node.UniqueID]
		input := &shape.Input{Stored: node.Config.Materialized != "view" && node.Config.Materialized != "ephemeral"}
		if node.Kind != manifest.Model || ctx.Err() != nil {
			input.Table = shape.Base(w.declared(node), sourceKinds[node.Kind])
			own.publish(input)
			return
		}
		var inputs []*shape.Input
		for _, id := range node.Parents {
			if parent := state[id]; parent != nil && parent.position < i {
				inputs = append(inputs, parent.take())
			}
		}
		model := w.shapeModel(node, inputs)
		query := analyseSafely(model)
		if input.Table = query.Table; node.Config.Materialized == "ephemeral" {
			input.CTE = shape.InlinePrefix + cmp.Or(node.Alias, node.Name)
		}
		own.publish(input)
		visit(node, model, query)
	})
}

var sourceKinds = map[manifest.Kind]shape.SourceKind{manifest.Seed: shape.Seed, manifest.Snapshot: shape.Snapshot}

func (w *Workspace) shapeModel(node *manifest.Node, inputs []*shape.Input) shape.Model {
	model := shape.Model{Declared: w.declared(node), SQL: node.CompiledCode, Dialect: w.Dialect, Inputs: inputs}
	if node.Language == "python" {
		model.SQL, model.Unreadable = "", node.Name+" is a Python model"
		return model
	}
	w.readJinja(node, &model)
	return model
}

// analyseSafely keeps a fault in the analysis of one odd model from stopping the rest.
func analyseSafely(model shape.Model) (query *shape.Query) {
	defer func() {
		if fault := recover(); fault != nil {
			model.SQL, model.Unreadable = "", faultText(fault)
			query = shape.Analyze(model)
		}
	}()
	return shape.Analyze(model)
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
