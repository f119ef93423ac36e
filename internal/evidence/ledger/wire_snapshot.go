package ledger

import (
	"cmp"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
)

type wireSnapshot struct {
	Clock     *int64       `json:"clock"`
	WeekStart int          `json:"week_start"`
	Hash      string       `json:"hash,omitempty"`
	Salt      int64        `json:"salt,string,omitempty"`
	Engine    uint64       `json:"engine,string"`
	Columns   string       `json:"columns"`
	Total     wireTally    `json:"total"`
	Times     []wireTime   `json:"times,omitempty"`
	Samples   []wireSample `json:"samples,omitempty"`
	Inputs    []wireInput  `json:"inputs,omitempty"`
}

type wireTally struct {
	Rows int64  `json:"rows"`
	Sum  uint32 `json:"sum"`
}

type wireTime struct {
	Name        string    `json:"name"`
	Max         *int64    `json:"max"`
	Latest      *int64    `json:"latest"`
	Nulls       wireTally `json:"nulls"`
	MonthsFrom  int64     `json:"months_from"`
	DaysFrom    int64     `json:"days_from"`
	TailFrom    int64     `json:"tail_from"`
	Split       *int64    `json:"split"`
	BeforeSplit wireTally `json:"before_split"`
	BucketCount int       `json:"bucket_count"`
	Buckets     []byte    `json:"buckets"`
}

type wireSample struct {
	Unit      []wireUnitColumn `json:"unit"`
	Times     []string         `json:"times"`
	Below     uint64           `json:"below,string"`
	UnitCount int              `json:"unit_count"`
	Units     []byte           `json:"units"`
}

type wireUnitColumn struct {
	Name     string `json:"name"`
	Truncate string `json:"truncate,omitempty"`
}

type wireInput struct {
	ID         string    `json:"id"`
	Columns    string    `json:"columns"`
	Total      wireTally `json:"total"`
	ChangeTime *wireTime `json:"change_time,omitempty"`
}

func wireSnapshotOf(s *fingerprint.Snapshot) *wireSnapshot {
	w := &wireSnapshot{
		Clock: seconds(s.Clock), WeekStart: int(s.WeekStart), Hash: s.Hash, Salt: s.Salt, Engine: s.Engine, Columns: s.Columns, Total: wireTally(s.Tally),
	}
	for _, column := range s.Times {
		w.Times = append(w.Times, wireTimeOf(column))
	}
	for _, sample := range s.Samples {
		wire := wireSample{Times: sample.Times, Below: sample.Below, UnitCount: len(sample.Units), Units: packUnits(sample)}
		for _, column := range sample.Unit {
			wire.Unit = append(wire.Unit, wireUnitColumn(column))
		}
		w.Samples = append(w.Samples, wire)
	}
	for _, input := range s.Inputs {
		wire := wireInput{ID: input.ID, Columns: input.Columns, Total: wireTally(input.Tally)}
		if input.ChangeTime != nil {
			wire.ChangeTime = new(wireTimeOf(*input.ChangeTime))
		}
		w.Inputs = append(w.Inputs, wire)
	}
	return w
}

func (w wireSnapshot) snapshot() (_ *fingerprint.Snapshot, err error) {
	s := &fingerprint.Snapshot{
		Clock: instant(w.Clock), WeekStart: time.Weekday(w.WeekStart), Hash: w.Hash, Salt: w.Salt, Engine: w.Engine, Columns: w.Columns,
		Tally: fingerprint.Tally(w.Total),
	}
	for _, wire := range w.Times {
		column, failure := wire.column()
		s.Times, err = append(s.Times, column), cmp.Or(err, failure)
	}
	for _, wire := range w.Samples {
		units, failure := unpackUnits(wire.Units, wire.UnitCount, len(wire.Times))
		sample := fingerprint.Sample{Times: wire.Times, Below: wire.Below, Units: units}
		for _, column := range wire.Unit {
			sample.Unit = append(sample.Unit, fingerprint.UnitColumn(column))
		}
		s.Samples, err = append(s.Samples, sample), cmp.Or(err, failure)
	}
	for _, wire := range w.Inputs {
		input := fingerprint.InputState{ID: wire.ID, Columns: wire.Columns, Tally: fingerprint.Tally(wire.Total)}
		if wire.ChangeTime != nil {
			column, failure := wire.ChangeTime.column()
			input.ChangeTime, err = &column, cmp.Or(err, failure)
		}
		s.Inputs = append(s.Inputs, input)
	}
	return s, err
}

func wireTimeOf(c fingerprint.TimeColumn) wireTime {
	return wireTime{
		Name: c.Name, Max: seconds(c.Max), Latest: seconds(c.Latest), Nulls: wireTally(c.Nulls),
		MonthsFrom: int64(c.Calendar.Months), DaysFrom: int64(c.Calendar.Days), TailFrom: int64(c.Calendar.Tail),
		Split: seconds(c.Split), BeforeSplit: wireTally(c.BeforeSplit),
		BucketCount: len(c.Buckets), Buckets: packBuckets(c.Buckets),
	}
}

func (w wireTime) column() (fingerprint.TimeColumn, error) {
	buckets, err := unpackBuckets(w.Buckets, w.BucketCount)
	return fingerprint.TimeColumn{
		Name: w.Name, Max: instant(w.Max), Latest: instant(w.Latest), Nulls: fingerprint.Tally(w.Nulls),
		Calendar: fingerprint.Calendar{Months: instant(&w.MonthsFrom), Days: instant(&w.DaysFrom), Tail: instant(&w.TailFrom)},
		Split:    instant(w.Split), BeforeSplit: fingerprint.Tally(w.BeforeSplit), Buckets: buckets,
	}, err
}

func seconds(t fingerprint.Instant) *int64 {
	if t == fingerprint.Null {
		return nil
	}
	return new(int64(t))
}

func instant(seconds *int64) fingerprint.Instant {
	if seconds == nil {
		return fingerprint.Null
	}
	return fingerprint.Instant(*seconds)
}
