package app

import (
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

// guarded declines a model on which our own code fails, so that one odd model never stops the rest.
func (w *Workspace) guarded(c *candidate, step func()) {
	defer func() {
		if fault := recover(); fault != nil {
			c.draft, c.Patch = nil, nil
			c.Decision = plain.Decision{Findings: []rules.Finding{{Code: rules.CannotEdit, Detail: faultText(fault)}}}
		}
	}()
	step()
}

// finish decides on a candidate, writes its patch and prices it.
func (w *Workspace) finish(c *candidate) {
	if c.draft != nil {
		w.guarded(c, func() {
			c.Decision = c.draft.Decide(c.facts)
			w.writePatch(c)
			w.applyVerdict(c)
		})
	}
	if c.draft == nil {
		evidence := scoring.Evidence{ROI: c.ROI}
		for _, finding := range c.Findings {
			evidence.Signals = append(evidence.Signals, scoring.Signal(finding.Code))
		}
		c.Confidence = scoring.Score(evidence, scoring.Plan{})
	}
	w.guarded(c, func() { w.finishSurvivors(c) })
	if !w.wantsPlain() {
		if w.guarded(c, func() { w.finishExact(c) }); c.Status == "" {
			c.Exact = nil
			w.scoreExact(c)
		}
	}
	if c.Status != scoring.DoNotRecommend {
		c.WorkShare = new(c.Work.Share())
		if c.Verdict != nil && c.Verdict.WorkShare != nil && !c.Work.ReachesScan {
			c.WorkShare = c.Verdict.WorkShare
		}
		c.Savings = scoring.Savings(c.ROI, *c.WorkShare)
	}
	c.Optimization = scoring.Optimize(c.ROI, c.Status, c.Neighbours)
	c.Reasons = w.reasons(c)
	c.draft, c.editor, c.survivors = nil, nil, nil
	c.Settle()
}

// maxPlaces bounds how often one rule is cited for a model, which may inherit it from hundreds of ancestors.
const maxPlaces = 5

func (w *Workspace) reasons(c *candidate) []Finding {
	var reasons []Finding
	for _, signal := range c.Blocking {
		first := len(reasons)
		for _, finding := range c.Findings {
			if finding.Code == rules.Code(signal) && len(reasons)-first < maxPlaces {
				reasons = append(reasons, w.locateFor(c, finding))
			}
		}
		if len(reasons) == first {
			reasons = append(reasons, Finding{Code: rules.Code(signal), Model: c.Node})
		}
	}
	return reasons
}

// locateFor is Locate, but spares reading the candidate's own file again.
func (w *Workspace) locateFor(c *candidate, finding rules.Finding) Finding {
	if at := finding.At; at.Node == c.Node.UniqueID && at.Offset >= 0 && c.editor != nil {
		line := c.editor.Line(at.Offset)
		return Finding{Code: finding.Code, Detail: finding.Detail, Model: c.Node, Line: line.Number, Source: line.Text}
	}
	return w.Locate(finding, c.Node)
}

func (w *Workspace) writePatch(c *candidate) {
	if c.Rewrite == nil || c.editor == nil {
		return
	}
	conversion := *c.Rewrite
	conversion.MacrosMayConfigure = w.macroHabits(c.Node)&callsConfig != 0
	var patch rewrite.Patch
	var err error
	// Two versions' patches cannot both add the same override.
	if conversion.SparesUnitTests = w.sharesUnitTests(c.Node); !conversion.SparesUnitTests {
		conversion.UnitTests, err = w.unitTests(c.Node)
	}
	if err == nil {
		patch, err = c.editor.Convert(conversion)
	}
	if err != nil {
		c.draft.Add(rules.Finding{Code: rules.CannotEdit, Detail: err.Error()})
		c.Decision = c.draft.Reconsider(c.Decision, c.facts)
		return
	}
	w.place(&patch)
	c.Patch = &patch
}
