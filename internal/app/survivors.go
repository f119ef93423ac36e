package app

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/plan/survivor"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/scoring"
)

// The strategies that store a deduplicating model's winners.
const (
	Survivors      = survivor.Strategy
	SurvivorsSplit = survivor.SplitStrategy
)

var survivorDesigns = map[scoring.Strategy]survivor.Design{Survivors: survivor.Simple, SurvivorsSplit: survivor.Split}

// SurvivorPlan is the design for a deduplicating model.
type SurvivorPlan = survivor.Plan

// survivorDraft is a deduplication on its way through the pipeline, with the answers to its probes.
type survivorDraft struct {
	*survivor.Draft
	input, output probe.Profile
}

func (w *Workspace) draftSurvivors(c *candidate, project *lineage.Project) {
	model := survivor.Model{Node: c.Node, Manifest: w.Manifest, Dialect: w.Dialect}
	if o := w.Overrides; survivorDesigns[o.Strategy] != "" {
		model.Choices = survivor.Choices{Key: o.Key, Watermark: o.Watermark, LookbackDays: o.LookbackDays}
	}
	if draft := survivor.NewDraft(model, project); draft != nil {
		c.survivors = &survivorDraft{Draft: draft}
	}
}

func (w *Workspace) probeSurvivors(ctx context.Context, prober *probe.Prober, candidates []*candidate) {
	var requests []probe.Request
	var answers []*probe.Profile
	for _, c := range candidates {
		if c.survivors == nil || c.ROI.Tier == scoring.Low || ctx.Err() != nil {
			continue
		}
		input, output := c.survivors.Probes(w.survivorFacts(c, c.survivors))
		if node := w.Manifest.Node(c.survivors.Probed()); node != nil {
			if input.Relation = w.Relation(node); node.Kind == c.Node.Kind {
				input.Relation = moved(input.Relation, w.Relation(c.Node), c.History.Relation)
			}
			requests, answers = append(requests, input), append(answers, &c.survivors.input)
		}
		if _, exists := w.described[c.Node.UniqueID]; exists || w.warehouse == nil {
			output.Relation = c.History.Relation
			requests, answers = append(requests, output), append(answers, &c.survivors.output)
		}
	}
	for i, profile := range prober.Tables(ctx, requests) {
		*answers[i] = profile
		w.warnOfProbe(ctx, relationText(profile.Relation), profile.Errors...)
	}
}

// finishSurvivors gives a deduplication its plan. Only --strategy makes that the recommendation.
func (w *Workspace) finishSurvivors(c *candidate) {
	draft, design := c.survivors, survivorDesigns[w.Overrides.Strategy]
	if c.survivors = nil; design != "" {
		c.Patch, c.Verdict = nil, nil
	}
	if draft == nil {
		if design != "" {
			refuseSurvivors(c, notADeduplication(c))
		}
		return
	}
	facts := w.survivorFacts(c, draft)
	if c.Survivor = draft.Plan(facts, design); design == "" {
		return
	}
	source, obstacle := w.patchable(c.Node)
	switch {
	case obstacle != nil:
		refuseSurvivors(c, *obstacle)
	case w.macroHabits(c.Node)&callsConfig != 0:
		refuseSurvivors(c, rules.Finding{Code: rules.CannotEdit, Detail: "a macro that the model calls sets its config"})
	default:
		conversion := draft.Convert(facts, design, w.survivorProject(c.Node, source))
		if c.Decision, c.Patch = survivorDecision(conversion), conversion.Patch; c.Patch != nil {
			w.place(c.Patch)
			w.applySurvivorVerdict(c)
			c.Confidence = survivor.Score(facts, c.Plan, c.Findings)
		}
	}
}

func (w *Workspace) survivorFacts(c *candidate, draft *survivorDraft) survivor.Facts {
	facts := survivor.Facts{
		ROI: c.ROI, DML: c.DML, Accepted: w.Accept, Limits: w.settings.survivors,
		Input: draft.input, Output: draft.output, Earlier: c.facts.Sources[draft.Probed()],
		Changed: func(id string) bool { dml := c.facts.Source(id).DML; return dml.Updates+dml.Deletes > 0 },
	}
	facts.InputRows, _ = w.size(draft.Probed())
	facts.OutputRows, _ = w.size(c.Node.UniqueID)
	return facts
}

func survivorDecision(c survivor.Conversion) plain.Decision {
	d := plain.Decision{
		Confidence: c.Confidence, Plan: c.Plan, Findings: c.Findings, Work: c.Work, WorkMeasured: c.WorkMeasured,
		Summary: c.Summary, Assumptions: c.Assumptions, Rollout: c.Rollout, LookbackDays: c.LookbackDays,
	}
	if c.Key != nil {
		d.Key, d.Match, d.KeyProof, d.KeyCandidates = c.Key, c.Key, scoring.KeyDeclared, [][]string{c.Key}
	}
	if c.Seam != "" {
		d.Watermarks = []string{c.Seam}
	}
	if c.LookbackDays > 0 {
		d.LookbackBasis = "for loads that commit out of order"
	}
	d.Origins = c.Origins
	return d
}

func notADeduplication(c *candidate) rules.Finding {
	if !c.Understood {
		return rules.Finding{Code: rules.NotADeduplication, Detail: "its SQL was not analysed, so no deduplication could be seen in it"}
	}
	return rules.Finding{Code: rules.NotADeduplication, Detail: "its result is not the first row of each key by row_number(), DISTINCT ON or dbt_utils.deduplicate"}
}

func refuseSurvivors(c *candidate, finding rules.Finding) {
	evidence := scoring.Evidence{ROI: c.ROI, Signals: []scoring.Signal{scoring.Signal(finding.Code)}}
	c.Decision = plain.Decision{Findings: []rules.Finding{finding}, Confidence: scoring.Score(evidence, scoring.Plan{})}
}

// applySurvivorVerdict lets the latest verification of this very patch refute it, or settle what it measured.
func (w *Workspace) applySurvivorVerdict(c *candidate) {
	var closed []rules.Code
	c.Verdict, closed = w.verdictOn(c)
	switch v := c.Verdict; {
	case v == nil:
	case v.Outcome == ledger.Diverged:
		c.Findings = append(c.Findings, diverged(v))
	case v.Outcome == ledger.Verified:
		// SQL that was not analysed needs recorded builds too, and those do not replay survivors.
		c.Findings = slices.DeleteFunc(c.Findings, func(f rules.Finding) bool {
			return slices.Contains(closed, f.Code) && !slices.Contains(rules.Unanalysed, f.Code)
		})
		if v.WorkShare != nil {
			c.Survivor.Steady = c.Survivor.Initial.Scaled(*v.WorkShare, true)
		}
	}
}

func (w *Workspace) survivorProject(node *manifest.Node, source string) survivor.Project {
	project := survivor.Project{Source: source, TestFolder: w.firstFolder(testFolders), Exists: func(name string) bool {
		_, err := os.Lstat(filepath.Join(w.Project.Dir, filepath.FromSlash(name)))
		return err == nil
	}}
	for _, column := range w.columns(node) {
		project.Columns = append(project.Columns, column.Name)
	}
	if project.Columns == nil && node.Config.ContractEnforced {
		for _, column := range node.Columns {
			if !strings.Contains(column.Name, ".") {
				project.Columns = append(project.Columns, w.Dialect.Stored(column.Name, column.Quoted))
			}
		}
	}
	return project
}
