package pipeline

import (
	"context"

	"github.com/incrementalize/incrementalize/internal/probe"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/scoring"
)

// The strategies that store a deduplicating model's winners.
const (
	Survivors      scoring.Strategy = "survivors"
	SurvivorsSplit scoring.Strategy = "survivors-split"
)

// SurvivorPlan is the design for a deduplicating model.
type SurvivorPlan struct{}

type survivorDraft struct{}

func (w *Workspace) draftSurvivors(_ *candidate, _ *shape.Query) {}

func (w *Workspace) probeSurvivors(_ context.Context, _ *probe.Prober, _ []*candidate) {}

func (w *Workspace) finishSurvivors(_ *candidate) {}
