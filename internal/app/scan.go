package app

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Scan is the assessment of a project's table models.
type Scan struct {
	Project, Adapter string
	// Recommendations has one entry for each selected table model of the root project, best first.
	Recommendations []*Recommendation
	// Skipped lists the table models of installed packages.
	Skipped []*manifest.Node
	// Converted lists the models that became incremental within the history.
	Converted []Conversion
	// Replans has an entry for each selected model with an exact patch whose plan no longer holds.
	Replans []*Recommendation
	// Macros adds or upgrades the macro file. It is nil unless a patch or a converted model needs that.
	Macros *rewrite.Patch
	// Probed is true when the warehouse was asked about the data.
	Probed   bool
	Warnings []string
}

// Assessed lists the recommendations, then the replans.
func (s *Scan) Assessed() []*Recommendation { return slices.Concat(s.Recommendations, s.Replans) }

// Recommendation is everything that is known of one table model, or of a converted one that is planned again.
type Recommendation struct {
	Node    *manifest.Node
	History telemetry.History
	ROI     scoring.ROI
	DML     scoring.DML
	// TierIgnored is true when the tier is high only because of --ignore-roi.
	TierIgnored bool
	// Understood is false when some of the model's own SQL was not analysed.
	Understood bool

	plain.Decision
	// Reasons places each of the decision's blocking signals, strongest first.
	Reasons []Finding

	// Exact is the plan of an exact patch, and Plain then what --plain would give in its place, if anything.
	Exact *emit.Plan
	Plain *PlainAlternative
	// Outdated says why a converted model's plan no longer holds, as a clause. It is empty for a table model.
	Outdated string
	// Patch is nil when there is no template. It is unsafe when the status is do_not_recommend.
	Patch *rewrite.Patch
	// Verdict is the latest verification of this very patch.
	Verdict *ledger.Verdict
	// RecordedBuilds counts the ledger's snapshots under the current SQL.
	RecordedBuilds int
	// Survivor is nil unless the model is a deduplication.
	Survivor *SurvivorPlan

	// Savings is in dollars a year, and WorkShare the part of a rebuild's cost that remains.
	Savings, WorkShare *float64
	Neighbours         []scoring.Neighbour
	Optimization       scoring.Optimization
}

// Listed reports whether the model is worth a line in a summary.
func (r *Recommendation) Listed() bool { return r.ROI.Tier != scoring.Low || len(r.ROI.Triggers) > 0 }

// HasPatch reports whether there is a patch to hand over, actionable or not.
func (r *Recommendation) HasPatch() bool { return r.Patch != nil && r.Status != scoring.DoNotRecommend }

// candidate is a table model on its way through the pipeline.
type candidate struct {
	*Recommendation
	facts     plain.Facts
	draft     *plain.Draft
	survivors *survivorDraft
	editor    *rewrite.Editor
	// obstacle says why there is no editor.
	obstacle *rules.Finding
	// stated lists the risks that an earlier patch accepted.
	stated   []rules.Code
	evidence ledger.Evidence
	verdicts []ledger.Verdict
}

// Scan assesses every selected table model.
func (w *Workspace) Scan(ctx context.Context) (*Scan, error) {
	scan := &Scan{Project: w.Manifest.ProjectName, Adapter: w.Manifest.Adapter}
	candidates, past, err := w.gate(ctx, wholeWindow)
	if err != nil {
		return nil, err
	}
	w.warnOfDamage(past)
	var converted []*manifest.Node
	if !w.wantsPlain() {
		converted = w.RefreshedByUnit()
		w.Describe(ctx, w.Upstream(converted))
	}
	scan.Probed = w.DryRun == nil && w.warehouse != nil
	// With nothing to ask, each model is finished as soon as it is analysed, and its draft never piles up.
	probing := w.DryRun != nil || w.warehouse != nil
	w.draft(ctx, candidates, func(c *candidate) {
		if !probing {
			w.finish(c)
		}
	})
	if probing && ctx.Err() == nil {
		w.probe(ctx, candidates)
		for _, c := range candidates {
			w.finish(c)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, c := range candidates {
		scan.Recommendations = append(scan.Recommendations, c.Recommendation)
	}
	slices.SortStableFunc(scan.Recommendations, byPriority)
	for _, node := range w.Manifest.Nodes {
		if w.isSelected(node, "table") && node.Package != w.Manifest.ProjectName {
			scan.Skipped = append(scan.Skipped, node)
		}
	}
	scan.Replans = w.replans(converted)
	if len(converted) > 0 || slices.ContainsFunc(scan.Recommendations, (*Recommendation).NeedsMacros) {
		scan.Macros = w.MacroPatch()
	}
	scan.Converted, scan.Warnings = w.conversions(past), slices.Clone(w.warnings)
	return scan, nil
}

// gate reads the history and gives each table model its tier.
func (w *Workspace) gate(ctx context.Context, depth ledgerDepth) ([]*candidate, *past, error) {
	tables := w.Models("table")
	sources := slices.DeleteFunc(w.Upstream(tables), func(n *manifest.Node) bool { return n.Kind != manifest.Source })
	past, err := w.readPast(ctx, slices.Concat(tables, w.Models("incremental"), sources), depth)
	if err != nil {
		return nil, nil, err
	}
	w.describe(ctx, tables, func(n *manifest.Node) warehouse.Relation { return past.histories[n.UniqueID].Relation })

	sourceFacts := make(map[string]plain.SourceFacts, len(sources))
	candidates := make([]*candidate, len(tables))
	var passed []*manifest.Node
	for i, node := range tables {
		candidates[i] = w.candidate(node, past)
		if candidates[i].facts.Source = func(id string) plain.SourceFacts { return sourceFacts[id] }; candidates[i].ROI.Tier != scoring.Low {
			passed = append(passed, node)
		}
	}
	w.Describe(ctx, w.Upstream(passed))
	for _, node := range sources {
		h := past.histories[node.UniqueID]
		facts := plain.SourceFacts{DML: dmlOf(h), Reloads: max(h.Replaces, len(h.Builds))}
		facts.Rows, _ = w.size(node.UniqueID)
		sourceFacts[node.UniqueID] = facts
	}
	return candidates, past, ctx.Err()
}

func (w *Workspace) candidate(node *manifest.Node, past *past) *candidate {
	id := node.UniqueID
	h := past.histories[id]
	c := &candidate{Recommendation: &Recommendation{Node: node, History: h, DML: dmlOf(h)}}
	w.recall(c, past)
	history := scoring.History{Builds: w.builds(h, false), Days: past.days(id), UnchangedShare: c.facts.Series.UnchangedShare()}
	history.Rows, history.Bytes = w.size(id)
	if last := len(history.Builds) - 1; history.Rows == nil && last >= 0 {
		history.Rows = history.Builds[last].Rows
	}
	c.ROI = scoring.Gate(history, w.settings.Thresholds)
	if c.TierIgnored = w.IgnoreROI && c.ROI.Tier != scoring.High; c.TierIgnored {
		c.ROI.Tier, c.ROI.InsufficientHistory = scoring.High, false
	}
	c.Neighbours = scoring.Neighbours(history, c.ROI)
	c.facts.ROI, c.facts.DML, c.facts.Accepted = c.ROI, c.DML, w.Accept
	return c
}

// draft analyses the candidates' SQL, and calls drafted with each.
func (w *Workspace) draft(ctx context.Context, candidates []*candidate, drafted func(*candidate)) {
	project, follower := w.newLineage(), w.newFollower()
	w.progressf("Analysing %d table models", len(candidates))
	inParallel(len(candidates), runtime.GOMAXPROCS(0), func(i int) {
		if c := candidates[i]; ctx.Err() == nil {
			w.guarded(c, func() {
				w.draftPlain(c, project, follower)
				w.draftSurvivors(c, project)
			})
			drafted(c)
		}
	})
}

func (w *Workspace) draftPlain(c *candidate, project *lineage.Project, follower *follow.Follower) {
	if c.ROI.Tier != scoring.Low {
		c.editor, c.obstacle = w.editor(c.Node, parse.Inlined(c.Node.CompiledCode, w.Dialect))
	}
	project.Lock()
	defer project.Unlock()
	table := project.Table(c.Node)
	if c.Understood = table.Query != nil; c.ROI.Tier == scoring.Low {
		return
	}
	if flag := w.Artifacts.HidesRows; flag != "" {
		c.Findings = []rules.Finding{hiddenRows(flag)}
		return
	}
	model := plain.Model{Node: c.Node, Manifest: w.Manifest, Dialect: w.Dialect, Overrides: w.Overrides, Path: w.storedAt}
	if survivorDesigns[model.Overrides.Strategy] != "" {
		model.Overrides.Strategy = scoring.NoStrategy
	}
	if c.editor != nil {
		model.CanPlace = c.editor.CanPlace
	}
	if c.draft = plain.NewDraft(model, table, follower); c.obstacle != nil {
		c.draft.Add(*c.obstacle)
	}
	for _, finding := range w.lostSwitch(c.Node, c.editor) {
		c.draft.Add(finding)
	}
	if (habitsOf(c.Node.RawCode)|w.macroHabits(c.Node))&asksIfIncremental != 0 {
		c.draft.Add(rules.Finding{Code: rules.CannotEdit, Detail: "the patch would wake an is_incremental() block in the model or its macros; remove that first"})
	}
	if w.warehouse == nil {
		return
	}
	// How its children join it hints at its key.
	for _, child := range w.Manifest.Children(c.Node.UniqueID) {
		if q := project.Table(child).Query; q != nil {
			c.draft.Hint(follow.Matched(q)[c.Node.UniqueID])
		}
	}
}

func hiddenRows(flag string) rules.Finding {
	return rules.Finding{Code: rules.StaleManifest, Detail: "dbt last compiled it with " + flag + ", which changes its SQL"}
}

func byPriority(a, b *Recommendation) int {
	order := []scoring.Status{scoring.ActionableReview, scoring.Investigate, scoring.DoNotRecommend}
	return cmp.Or(
		cmp.Compare(slices.Index(order, a.Status), slices.Index(order, b.Status)),
		cmp.Compare(b.stake(b.Savings, b.ROI.AnnualCost), a.stake(a.Savings, a.ROI.AnnualCost)),
		cmp.Compare(b.stake(b.ROI.MedianSeconds), a.stake(a.ROI.MedianSeconds)),
		cmp.Compare(b.stake(b.ROI.Pressure), a.stake(a.ROI.Pressure)),
		cmp.Compare(b.Score, a.Score),
	)
}

// stake is the first known figure, raised by the neighbouring signals.
func (r *Recommendation) stake(figures ...*float64) float64 {
	if figure := cmp.Or(figures...); figure != nil {
		return *figure * scoring.Urgency(r.Neighbours)
	}
	return 0
}
