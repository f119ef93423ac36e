package report

import (
	"cmp"

	"github.com/incrementalize/incrementalize/internal/app"
	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/scoring"
)

type exactPlanJSON struct {
	Unit    []string    `json:"unit"`
	Watches []watchJSON `json:"watches"`
}

type watchJSON struct {
	Name    string   `json:"name"`
	Input   string   `json:"input"`
	Key     []string `json:"key"`
	Through *string  `json:"through"`
	Equals  []string `json:"equals"`
	Columns []string `json:"columns"`
}

type plainAlternativeJSON struct {
	Status      scoring.Status   `json:"recommendation_status"`
	Score       int              `json:"confidence_score"`
	Strategy    scoring.Strategy `json:"proposed_strategy"`
	Notes       string           `json:"strategy_notes"`
	Assumptions []string         `json:"assumptions"`
	Blocking    []scoring.Signal `json:"blocking_signals"`
	WorkShare   *float64         `json:"estimated_work_share"`
}

type replanJSON struct {
	Model    string         `json:"model"`
	UniqueID string         `json:"unique_id"`
	Path     string         `json:"path"`
	Reason   string         `json:"reason"`
	Status   scoring.Status `json:"recommendation_status"`
	Findings []findingJSON  `json:"findings"`
	Plan     *exactPlanJSON `json:"exact_plan"`
	Config   *string        `json:"dbt_model_config"`
}

type macroFileJSON struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

func exactPlanOf(plan *emit.Plan) *exactPlanJSON {
	out := &exactPlanJSON{Unit: plan.Unit}
	for _, w := range plan.Watches {
		if readsAllColumns(w) {
			w.Columns = []string{emit.AllColumns}
		}
		out.Watches = append(out.Watches, watchJSON{cmp.Or(w.Name, w.Input), w.Input, orEmpty(w.Key), orNull(w.Through), orEmpty(w.Equals), w.Columns})
	}
	return out
}

func plainAlternativeOf(p *app.PlainAlternative) *plainAlternativeJSON {
	if p == nil {
		return nil
	}
	return &plainAlternativeJSON{p.Status, p.Score, p.Strategy, p.Summary, asAssumptions(p.Assumptions), orEmpty(p.Blocking), rounded(&p.WorkShare, 4)}
}

func macroFileOf(scan *app.Scan) *macroFileJSON {
	switch {
	case scan.Macros == nil:
		return nil
	case scan.Macros.Files[0].Created:
		return &macroFileJSON{scan.Macros.Files[0].Path, "add"}
	}
	return &macroFileJSON{scan.Macros.Files[0].Path, "upgrade"}
}
