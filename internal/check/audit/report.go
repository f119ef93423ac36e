package audit

import (
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// Report is what `audit` found in a project.
type Report struct {
	Project, Adapter string
	// Models counts the models that were audited, views aside.
	Models int
	// Selected holds the models that were looked at.
	Selected []*manifest.Node
	// Findings are in the order of their files and lines. Those that a model's meta silences are in Silenced instead.
	Findings, Silenced []Finding
	Fixes              []Fix
}

// Fix is the patch that mends one model's mechanical faults.
type Fix struct {
	Node  *manifest.Node
	Patch rewrite.Patch
}

// Errors counts the findings that mean wrong rows or a failed build.
func (r *Report) Errors() int {
	n := 0
	for _, f := range r.Findings {
		if f.IsError() {
			n++
		}
	}
	return n
}
