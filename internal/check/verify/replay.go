package verify

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/manifest"
)

// replay builds the unpatched models on the inputs of some days ago, runs the patched ones forward to today, and
// compares them with a full build.
func (p *pass) replay(ctx context.Context) error {
	lines, counts := p.survey(ctx)
	if err := p.advance(ctx, lines, 0); err != nil || len(p.live()) == 0 {
		return err
	}
	p.Say("Building in full, on the inputs as they stood at the start")
	if err := p.buildInFull(ctx, unpatched, p.live()); err != nil {
		return err
	}
	p.keepStart(ctx, p.live())
	for i, moment := range schedule {
		if len(p.live()) == 0 {
			break
		}
		isRerun := i > 0 && schedule[i-1] == moment
		if p.Say(fmt.Sprintf("Incremental run %d of %d", i+1, len(schedule))); !isRerun {
			if err := p.advance(ctx, lines, moment); err != nil {
				return err
			}
		}
		err := p.buildIncrementally(ctx, p.live(), func(t *trial, seconds float64) {
			step := Step{Until: timeOf(lines[t.Cuts[0].Node][moment]), Seconds: seconds}
			if !isRerun {
				step.NewRows, step.LateRows = counts[t][moment].rows, counts[t][moment].late
			}
			t.result.addStep(step)
		})
		if err != nil {
			return err
		}
	}
	return p.finish(ctx, p.judgeReplay)
}

// survey gives each cut input its timeline, and counts what each trial will meet.
func (p *pass) survey(ctx context.Context) (map[*manifest.Node]timeline, map[*trial][len(timeline{})]arrivals) {
	s := surveyor{p, map[string][]int64{}}
	lines, counts := map[*manifest.Node]timeline{}, map[*trial][len(timeline{})]arrivals{}
	for _, circle := range circles(p.live()) {
		line := s.place(ctx, circle)
		for _, t := range circle {
			for _, cut := range t.Cuts {
				lines[cut.Node] = line
			}
			s.doubt(ctx, t, line)
			count := s.count(ctx, t, line)
			counts[t], t.result.Start = count, timeOf(line[0])
			if t.result.Outcome == "" && ctx.Err() == nil && count == [len(timeline{})]arrivals{} {
				p.conclude(t, ledger.Inconclusive, "No new rows would take part: its inputs have no history to replay. Try --shadow.")
			}
		}
	}
	return lines, counts
}

func timeOf(seconds int64) *time.Time {
	if seconds == math.MaxInt64 {
		return nil
	}
	return new(time.Unix(seconds, 0).UTC())
}

func (p *pass) judgeReplay(_ context.Context, t *trial, found finding) error {
	r := t.result
	t.noteLimits()
	if last := len(r.Runs) - 1; last >= 0 && r.Runs[last].NewRows > 0 {
		t.weigh()
	}
	switch {
	case found.fault != "" && t.broken == "" && t.doubt != "":
		p.conclude(t, ledger.Inconclusive, found.fault+" The replay may be to blame: "+t.doubt+". Try --shadow.")
	case found.fault != "":
		p.conclude(t, found.outcome, found.fault)
	case !found.changed():
		p.conclude(t, ledger.Inconclusive, "No new rows reached the model during the replay. Try a longer one with --days, or --shadow.")
	default:
		p.conclude(t, ledger.Verified, fmt.Sprintf("After %d incremental runs over %s new input rows, %s.", r.Steps, humanize.Comma(r.newRows()), agreement(r.Comparison)))
	}
	return nil
}

// noteLimits says what the way of cutting could not show.
func (t *trial) noteLimits() {
	for _, cut := range t.Cuts {
		limit := map[Basis]string{
			ByChange:   " A row appears only in its last version, so updates were replayed as inserts.",
			ByFollowed: " Nothing says when its rows arrived, so none was late.",
		}[cut.Basis]
		t.result.note(fmt.Sprintf("%s was cut by %s (%s).%s", label(cut.Node), cut.Column, cut.Basis, limit))
	}
	whole := slices.DeleteFunc(nodesWith(t.uses, pinned), func(node *manifest.Node) bool { return t.uses[node].cutBy != "" })
	if len(whole) > 0 {
		t.result.note("Changes to " + labels(whole) + " were not exercised: an input that the filter does not follow stays whole.")
	}
}
