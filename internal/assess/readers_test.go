package assess

import (
	"slices"
	"testing"

	"github.com/incrementalize/incrementalize/manifest"
)

func TestANodeIsForgottenOnlyOnceNothingDownstreamWaits(t *testing.T) {
	t.Parallel()
	m := &manifest.Manifest{Nodes: []*manifest.Node{
		{UniqueID: "left", Parents: []string{"view"}},
		{UniqueID: "right", Parents: []string{"view", "disabled"}},
		{UniqueID: "source"},
		{UniqueID: "top", Parents: []string{"left"}},
		{UniqueID: "view", Parents: []string{"source"}},
	}}
	var candidates []*Candidate
	for _, id := range []string{"left", "right", "top"} {
		candidates = append(candidates, &Candidate{Recommendation: &Recommendation{Node: m.Node(id)}})
	}
	waiting := newReaders(m, candidates)
	for i, want := range [][]string{nil, {"right"}, {"top", "left", "view", "source"}} {
		var got []string
		waiting.done(candidates[i].Node, func(node *manifest.Node) { got = append(got, node.UniqueID) })
		if !slices.Equal(got, want) {
			t.Errorf("after %s: forgot %v, want %v", candidates[i].Node.UniqueID, got, want)
		}
	}
}
