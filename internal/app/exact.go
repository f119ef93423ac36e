package app

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/plan/exact"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

// PlainAlternative is the patch that --plain would give.
type PlainAlternative struct {
	scoring.Confidence
	Strategy    scoring.Strategy
	Summary     string
	Assumptions []string
	// WorkShare is the part of a rebuild's cost that would remain.
	WorkShare float64
}

// wantsPlain is true when the flags ask for dbt's own strategies, or make a choice that only those have.
func (w *Workspace) wantsPlain() bool {
	o := w.Overrides
	return w.Plain || o.Strategy != scoring.NoStrategy || o.Key != nil || o.Watermark != "" || o.LookbackDays != nil
}

// PlanExact plans a refresh by unit of a model, converted or not, however small it is.
func (w *Workspace) PlanExact(node *manifest.Node) exact.Result {
	return w.planExact(node, emit.Plan{}, true)
}

// PlanToShow is the plan that a model has or would get, made from SQL in which the constants that Jinja wrote are masked.
func (w *Workspace) PlanToShow(ctx context.Context, node *manifest.Node) exact.Result {
	w.Describe(ctx, w.Upstream([]*manifest.Node{node}))
	masked := *node
	masked.CompiledCode = w.maskedSQL(node)
	carried, _ := emit.ParsePlan(node.Config.RefreshByUnit) // a table model has none
	inputs := w.maskViews(w.inputs(node, nil))
	if result := w.planOver(inputs, &masked, carried, true); result.Plan != nil || carried.Unit == nil {
		return result
	}
	return w.planOver(inputs, &masked, emit.Plan{}, true)
}

// maskViews masks the SQL of the views that a plan may look through.
func (w *Workspace) maskViews(inputs []exact.Input) []exact.Input {
	inputs = slices.Clone(inputs)
	for i, input := range inputs {
		if input.View == nil {
			continue
		}
		inputs[i].View = sync.OnceValue(func() *exact.View {
			view := input.View()
			if view == nil {
				return nil
			}
			return exact.ReadView(w.maskedSQL(w.Manifest.Node(input.ID)), w.Dialect, w.maskViews(view.Inputs))
		})
	}
	return inputs
}

// planExact tries only the unit of the carried plan, if there is one. That was judged when it was first chosen, perhaps on a target
// with more rows.
func (w *Workspace) planExact(node *manifest.Node, carried emit.Plan, slow bool) exact.Result {
	return w.planOver(w.inputs(node, nil), node, carried, slow)
}

func (w *Workspace) planOver(inputs []exact.Input, node *manifest.Node, carried emit.Plan, slow bool) exact.Result {
	if node.Language == "python" {
		return exact.Result{Findings: []rules.Finding{{Code: rules.PythonModel}}}
	}
	if node.CompiledCode == "" {
		return exact.Result{Findings: []rules.Finding{{Code: rules.NotPlanned, Detail: "dbt has not compiled it"}, {Code: rules.NotCompiled}}}
	}
	if flag := w.Artifacts.HidesRows; flag != "" {
		return exact.Result{Findings: []rules.Finding{hiddenRows(flag)}}
	}
	m := exact.Model{
		ID: node.UniqueID, Name: node.Name, SQL: node.CompiledCode, Dialect: w.Dialect, Path: w.path(node), Inputs: inputs,
		Slow: slow, Stamps: w.runStamps(node), Private: func(sql string) bool { return w.Secrets.Hide(sql) != sql },
	}
	for _, view := range carried.Views {
		m.Views = append(m.Views, view.Input)
	}
	if m.Unit = carried.Unit; m.Unit == nil {
		m.Rows, _ = w.size(node.UniqueID)
	}
	for _, key := range node.Keys {
		m.Keys = append(m.Keys, key.Columns)
	}
	result := exact.Plan(m)
	result.Findings = slices.DeleteFunc(result.Findings, func(f rules.Finding) bool { return m.Unit != nil && f.Code == rules.UnitMayBeCoarse })
	result.Findings = slices.Concat(result.Findings, w.jinjaFindings(node), w.settingFindings(node))
	return result
}

// harmlessHook matches a hook that does to a table which persists just what it did to a new one.
var harmlessHook = regexp.MustCompile(`(?is)^\s*((grant|revoke|analyze|comment\s+on)\b[^;]*(;\s*|$))+$`)

func (w *Workspace) settingFindings(node *manifest.Node) []rules.Finding {
	var findings []rules.Finding
	add := func(holds bool, code rules.Code, detail string) {
		if holds {
			findings = append(findings, rules.Finding{Code: code, Detail: detail})
		}
	}
	config := node.Config
	add(slices.ContainsFunc(slices.Concat(config.PreHooks, config.PostHooks), func(hook string) bool {
		return hook != emit.PreHook && hook != emit.PostHook && !harmlessHook.MatchString(hook)
	}), rules.Hooks, "a hook of the model may write to its table")
	add(config.SQLHeader != "" || strings.Contains(node.RawCode, "set_sql_header") || w.macroHabits(node)&setsHeader != 0, rules.Hooks, "the model has a sql_header")
	add(config.FullRefresh != nil && *config.FullRefresh, rules.FullRefreshSetting, "the model sets full_refresh, so each run would be a full build")
	add(!w.Dialect.RefreshesByUnit, rules.RefreshUnsupported, "the project's adapter is "+w.Manifest.Adapter)
	return findings
}

// slowSeconds is a build too long for a tiny model, whatever the catalog says.
const slowSeconds = 10

// finishExact puts the exact patch in the place of the plain one, which is kept as the alternative.
func (w *Workspace) finishExact(c *candidate) {
	if c.Patch != nil && c.Status != scoring.DoNotRecommend {
		c.Plain = &PlainAlternative{Confidence: c.Confidence, Strategy: c.Plan.Strategy, Summary: c.Summary, Assumptions: c.Assumptions, WorkShare: c.Work.Share()}
	}
	c.Decision = plain.Decision{Key: c.Key, KeyProof: c.KeyProof, KeyCandidates: c.KeyCandidates, UniquenessSQL: c.UniquenessSQL}
	c.Patch, c.Verdict, c.Exact = nil, nil, nil
	if c.ROI.Tier == scoring.Low {
		w.scoreExact(c)
		return
	}

	result := w.planExact(c.Node, emit.Plan{}, c.ROI.MedianSeconds != nil && *c.ROI.MedianSeconds >= slowSeconds)
	c.Findings, c.Understood = slices.Concat(result.Findings, w.lostSwitch(c.Node, c.editor)), result.Query != nil
	if c.obstacle != nil && c.obstacle.Code != rules.PythonModel {
		c.Findings = append(c.Findings, *c.obstacle)
	}
	if c.Exact = result.Plan; w.scoreExact(c) == scoring.DoNotRecommend {
		return
	}
	c.Summary, c.Match = exact.Summary(*c.Exact), c.Exact.Unit
	c.Work = scoring.Work{Slice: result.Slice, ReachesScan: true, Estimated: result.Work}
	patch, err := w.exactPatch(c.Node, c.editor, *c.Exact, c.Confidence)
	if err != nil {
		c.Findings = append(c.Findings, rules.Finding{Code: rules.CannotEdit, Detail: err.Error()})
		w.scoreExact(c)
		return
	}
	c.Patch, c.Assumptions, c.Rollout = &patch, accepted(c.Confidence), exactRollout(c.Node)
	if c.Verdict, _ = w.verdictOn(c); c.Verdict != nil && c.Verdict.Outcome == ledger.Diverged {
		c.Findings = append(c.Findings, diverged(c.Verdict))
		w.scoreExact(c)
	}
}

func (w *Workspace) scoreExact(c *candidate) scoring.Status {
	evidence := scoring.Evidence{ROI: c.ROI}
	for _, finding := range c.Findings {
		evidence.Signals = append(evidence.Signals, scoring.Signal(finding.Code))
	}
	for _, code := range slices.Concat(w.Accept, c.stated) {
		evidence.Accepted = append(evidence.Accepted, scoring.Signal(code))
	}
	if c.Plan = (scoring.Plan{}); c.Exact != nil {
		c.Plan = scoring.Plan{Strategy: scoring.RefreshByUnit, Match: scoring.MatchGroup}
	}
	if c.Confidence = scoring.Score(evidence, c.Plan); c.Status == scoring.DoNotRecommend && c.Patch == nil {
		c.Exact, c.Plan = nil, scoring.Plan{}
	}
	return c.Status
}

// accepted states each risk that the engineer has taken on. An exact patch assumes nothing else.
func accepted(confidence scoring.Confidence) []string {
	var assumptions []string
	for _, signal := range confidence.Accepted {
		assumptions = append(assumptions, rules.Code(signal).Rule().Accepted)
	}
	return assumptions
}

func exactRollout(node *manifest.Node) []string {
	return []string{
		"Merge the macro file first, or with this patch. The first run is a full build, and needs no --full-refresh.",
		"After any edit to the SQL of " + Name(node) + ", each run is a full build until `incrementalize patch` plans it again.",
		"To undo it at once, set the var refresh_by_unit to false. After a revert, `dbt run-operation refresh_by_unit_forget` drops its state.",
	}
}

// replanAdvice ends the comment of an exact patch, and is how a later plan finds that comment.
const replanAdvice = "After editing the SQL, run `incrementalize patch` to plan it again; until then each run is a full build."

func exactComment(unitPlan emit.Plan, confidence scoring.Confidence) rewrite.Plan {
	comment := rewrite.Plan{Summary: exact.Summary(unitPlan) + " " + replanAdvice, Assumptions: accepted(confidence)}
	for _, signal := range confidence.Blocking {
		if rules.Code(signal).Rule().Effect == rules.OpenRisk {
			comment.Warnings = append(comment.Warnings, string(signal))
		}
	}
	return comment
}

func (w *Workspace) exactPatch(node *manifest.Node, editor *rewrite.Editor, unitPlan emit.Plan, confidence scoring.Confidence) (rewrite.Patch, error) {
	conversion := exactComment(unitPlan, confidence)
	conversion.Opening, conversion.Closing = unitPlan.Opening(), emit.Closing
	conversion.MacrosMayConfigure = w.macroHabits(node)&callsConfig != 0
	conversion.Settings = []rewrite.Setting{{Name: "materialized", Value: "'incremental'"}, {Name: "incremental_strategy", Value: jinja.Quote(emit.Strategy(w.Dialect))}}
	if node.Config.ContractEnforced {
		// dbt demands this of a contract. The hook has rebuilt the table before dbt looks for new columns.
		conversion.Settings = append(conversion.Settings, rewrite.Setting{Name: "on_schema_change", Value: "'append_new_columns'"})
	}
	patch, err := editor.Convert(conversion)
	w.place(&patch)
	return patch, err
}
