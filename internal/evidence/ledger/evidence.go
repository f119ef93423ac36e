package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// A relation keeps the evidence of its newest definitions, in case an edit is undone. Fewer keep their last snapshot,
// which is far larger.
const keptDefinitions, keptSnapshots = 30, 2

// Evidence is what the snapshots of one relation showed under one definition.
type Evidence struct {
	Relation   warehouse.Relation
	Definition string
	// Snapshots counts them. BuildID and BuiltAt are those of the last, which is the only one kept.
	Snapshots int
	BuildID   string
	BuiltAt   time.Time
	Series    fingerprint.Series
}

func (e Evidence) stem() string {
	return shortHash(strings.Join([]string{e.Relation.Database, e.Relation.Schema, e.Relation.Name, e.Definition}, "\x00"), 8)
}

func (e Evidence) name() string { return e.stem() + evidenceKind.extension() }

// snapshotName differs for each snapshot, so that replacing the evidence's file switches to the next one in one step.
func (e Evidence) snapshotName() string {
	return fmt.Sprintf("%s-%d%s", e.stem(), e.Snapshots, snapshotKind.extension())
}

// account is a model's Evidence, with what is not yet saved of it.
type account struct {
	Evidence
	// onDisk is true when it has a file, and changed when that is out of date.
	onDisk, changed bool
	last            *fingerprint.Snapshot
}

// HasEvidence reports whether the model was ever fingerprinted.
func (m *Model) HasEvidence() bool {
	for _, a := range m.accounts {
		if a.Snapshots > 0 {
			return true
		}
	}
	return len(evidenceKind.among(m.names)) > 0
}

// Evidence returns what is known of a relation under a definition. It has no Snapshots if nothing is.
func (m *Model) Evidence(relation warehouse.Relation, definition string) Evidence {
	return m.account(relation, definition).Evidence
}

// LastSnapshot returns the snapshot that the next one will be compared with, or nil.
func (m *Model) LastSnapshot(e Evidence) *fingerprint.Snapshot {
	return load(m, e.snapshotName(), snapshotKind, wireSnapshot.snapshot)
}

// Wants reports whether a record's snapshot would be taken. It is not if its build has one, or if the build was recorded
// earlier and a later one has.
func (m *Model) Wants(r Record) bool { return m.continued(r).wants(r, m.Has(r.BuildID)) }

func (e Evidence) wants(r Record, known bool) bool {
	return r.BuildID != e.BuildID && (!known || !r.BuiltAt.Before(e.BuiltAt))
}

// continued returns the evidence that a record's snapshot would add to.
func (m *Model) continued(r Record) Evidence {
	e := m.Evidence(r.Relation, r.Definition)
	if e.Snapshots == 0 && r.FormerDefinition != "" {
		return m.Evidence(r.Relation, r.FormerDefinition)
	}
	return e
}

func (m *Model) account(relation warehouse.Relation, definition string) *account {
	empty := Evidence{Relation: relation, Definition: definition}
	a := m.accountIn(empty.name())
	a.Relation, a.Definition = relation, definition
	return a
}

func (m *Model) accountIn(name string) *account {
	if m.accounts[name] == nil {
		e := load(m, name, evidenceKind, wireEvidence.evidence)
		m.accounts[name] = &account{Evidence: e, onDisk: e.Snapshots > 0}
	}
	return m.accounts[name]
}

// addSnapshot adds the change since the last snapshot to the evidence, and reports whether the record's was wanted.
func (m *Model) addSnapshot(r Record, known bool) bool {
	e := m.continued(r)
	if !e.wants(r, known) {
		return false
	}
	a := m.account(r.Relation, r.Definition)
	if a.last == nil {
		a.last = m.LastSnapshot(e)
	}
	if a.last != nil {
		if change, ok := fingerprint.Compare(*a.last, *r.Snapshot); ok {
			e.Series.Add(change)
		}
	}
	e.Definition, e.Snapshots, e.BuildID, e.BuiltAt = r.Definition, e.Snapshots+1, r.BuildID, r.BuiltAt
	a.Evidence, a.last, a.changed = e, r.Snapshot, true
	return true
}

func (m *Model) saveEvidence(expiry time.Time) error {
	grew := false
	for name, a := range m.accounts {
		if !a.changed {
			continue
		}
		if err := m.makeWay(name); err != nil {
			return err
		}
		if a.last != nil {
			if err := store(m, a.snapshotName(), snapshotKind, wireSnapshotOf(a.last)); err != nil {
				return err
			}
		}
		if err := store(m, name, evidenceKind, wireEvidenceOf(a.Evidence)); err != nil {
			return err
		}
		for _, old := range snapshotKind.among(m.names) {
			if strings.HasPrefix(old, a.stem()) && old != a.snapshotName() {
				m.discard(old, snapshotKind)
			}
		}
		grew = grew || !a.onDisk
	}
	if grew {
		m.pruneEvidence(expiry)
	}
	return nil
}

// pruneEvidence removes what belongs to SQL that a relation has long left behind. Age alone removes only a snapshot.
func (m *Model) pruneEvidence(expiry time.Time) {
	for _, name := range evidenceKind.among(m.names) {
		m.accountIn(name)
	}
	var all []*account
	for _, a := range m.accounts {
		if a.Snapshots > 0 {
			all = append(all, a)
		}
	}
	slices.SortFunc(all, func(a, b *account) int { return b.BuiltAt.Compare(a.BuiltAt) })
	ranks := map[warehouse.Relation]int{}
	for _, a := range all {
		if ranks[a.Relation]++; a.last != nil {
			continue // it is in use, whatever its clock says
		}
		if ranks[a.Relation] > keptSnapshots || a.BuiltAt.Before(expiry) {
			m.discard(a.snapshotName(), snapshotKind)
		}
		if ranks[a.Relation] > keptDefinitions {
			m.discard(a.name(), evidenceKind)
		}
	}
}
