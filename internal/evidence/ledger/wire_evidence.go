package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

type wireEvidence struct {
	Relation    wireRelation `json:"relation"`
	Definition  string       `json:"definition"`
	Snapshots   int          `json:"snapshots"`
	BuildID     string       `json:"build_id"`
	BuiltAt     time.Time    `json:"built_at"`
	Pairs       int          `json:"pairs"`
	ActivePairs int          `json:"active_pairs"`
	Escapes     int          `json:"escapes"`
	Shares      []float64    `json:"unchanged_shares,omitempty"`
	Times       []wireTrend  `json:"times,omitempty"`
	Inputs      []wireDrift  `json:"inputs,omitempty"`
	Trials      []wireTrial  `json:"trials,omitempty"`
}

type wireTrend struct {
	Column   string `json:"column"`
	Advanced bool   `json:"advanced"`
	Escapes  int    `json:"escapes"`
}

type wireDrift struct {
	ID      string `json:"id"`
	Pairs   int    `json:"pairs"`
	Moved   int    `json:"moved"`
	Updated int    `json:"updated"`
}

type wireTrial struct {
	Anchor         string           `json:"anchor"`
	Stamp          string           `json:"stamp"`
	Write          string           `json:"write"`
	Unit           []wireUnitColumn `json:"unit,omitempty"`
	Counts         wireCounts       `json:"counts"`
	Lateness       []wireLateness   `json:"lateness"`
	Blind          bool             `json:"blind,omitempty"`
	SampledUpdates int64            `json:"sampled_updates,omitempty"`
	Motions        []wireMotion     `json:"motions,omitempty"`
}

type wireCounts struct {
	Builds     int   `json:"builds"`
	Rows       int64 `json:"rows"`
	Changes    int64 `json:"changes"`
	Updates    int64 `json:"updates,omitempty"`
	Vanished   int64 `json:"vanished,omitempty"`
	Untimed    int64 `json:"untimed,omitempty"`
	StoodStill int64 `json:"stood_still,omitempty"`
	Moved      int64 `json:"moved,omitempty"`
	LateOrTied int64 `json:"late_or_tied,omitempty"`
}

type wireLateness struct {
	ReachSeconds int64   `json:"reach_seconds,omitempty"`
	Days         []int   `json:"days,omitempty"`
	Changes      []int64 `json:"changes,omitempty"`
}

type wireMotion struct {
	Column   string `json:"column"`
	Moves    bool   `json:"moves,omitempty"`
	Departed int64  `json:"departed,omitempty"`
	Complete bool   `json:"complete,omitempty"`
}

var writeNames = []string{fingerprint.Merge: "replace_unit", fingerprint.ReplaceTime: "replace_time", fingerprint.Append: "append"}

var errTrial = errors.New("it holds a trial that makes no sense")

func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func wireEvidenceOf(e Evidence) wireEvidence {
	s := e.Series
	return wireEvidence{
		Relation: wireRelation(e.Relation), Definition: e.Definition, Snapshots: e.Snapshots, BuildID: e.BuildID, BuiltAt: e.BuiltAt.UTC(),
		Pairs: s.Pairs, ActivePairs: s.ActivePairs, Escapes: s.Escapes, Shares: s.Shares,
		Times:  each(s.Times, func(t fingerprint.TimeTrend) wireTrend { return wireTrend(t) }),
		Inputs: each(s.Inputs, func(d fingerprint.InputDrift) wireDrift { return wireDrift(d) }),
		Trials: each(s.Trials, wireTrialOf),
	}
}

func (w wireEvidence) evidence() (Evidence, error) {
	if w.Snapshots <= 0 || w.BuildID == "" {
		return Evidence{}, errIncomplete
	}
	s := fingerprint.Series{
		Pairs: w.Pairs, ActivePairs: w.ActivePairs, Escapes: w.Escapes, Shares: w.Shares,
		Times:  each(w.Times, func(t wireTrend) fingerprint.TimeTrend { return fingerprint.TimeTrend(t) }),
		Inputs: each(w.Inputs, func(d wireDrift) fingerprint.InputDrift { return fingerprint.InputDrift(d) }),
	}
	for _, wire := range w.Trials {
		trial, err := wire.trial()
		if err != nil {
			return Evidence{}, err
		}
		s.Trials = append(s.Trials, trial)
	}
	return Evidence{
		Relation: warehouse.Relation(w.Relation), Definition: w.Definition, Snapshots: w.Snapshots, BuildID: w.BuildID, BuiltAt: w.BuiltAt, Series: s,
	}, nil
}

func wireTrialOf(t fingerprint.Trial) wireTrial {
	return wireTrial{
		Anchor: t.Anchor, Stamp: t.Stamp, Write: writeNames[t.Write], Counts: wireCounts(t.Counts), Blind: t.Blind, SampledUpdates: t.SampledUpdates,
		Unit:    each(t.Unit, func(c fingerprint.UnitColumn) wireUnitColumn { return wireUnitColumn(c) }),
		Motions: each(t.Motions, func(m fingerprint.Motion) wireMotion { return wireMotion(m) }),
		Lateness: each(t.Lateness[:], func(l fingerprint.Lateness) wireLateness {
			w := wireLateness{ReachSeconds: int64(l.Reach / time.Second)}
			for _, bin := range l.Histogram {
				w.Days, w.Changes = append(w.Days, bin.Days), append(w.Changes, bin.Changes)
			}
			return w
		}),
	}
}

func (w wireTrial) trial() (fingerprint.Trial, error) {
	write := slices.Index(writeNames, w.Write)
	t := fingerprint.Trial{
		Anchor: w.Anchor, Stamp: w.Stamp, Write: fingerprint.Write(write), Counts: fingerprint.Counts(w.Counts), Blind: w.Blind, SampledUpdates: w.SampledUpdates,
		Unit:    each(w.Unit, func(c wireUnitColumn) fingerprint.UnitColumn { return fingerprint.UnitColumn(c) }),
		Motions: each(w.Motions, func(m wireMotion) fingerprint.Motion { return fingerprint.Motion(m) }),
	}
	if w.Write == "" || write < 0 || len(w.Lateness) != len(t.Lateness) {
		return t, errTrial
	}
	for i, late := range w.Lateness {
		if len(late.Days) != len(late.Changes) {
			return t, errTrial
		}
		t.Lateness[i].Reach = time.Duration(late.ReachSeconds) * time.Second
		for k, days := range late.Days {
			t.Lateness[i].Histogram = append(t.Lateness[i].Histogram, fingerprint.Bin{Days: days, Changes: late.Changes[k]})
		}
	}
	return t, nil
}
