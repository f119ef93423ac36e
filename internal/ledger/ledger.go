// Package ledger keeps a dbt project's recorded builds and verdicts in its .incrementalize folder.
package ledger

import "errors"

// Dir is the ledger's folder in a dbt project.
const Dir = ".incrementalize"

// Ledger is one project's ledger.
type Ledger struct{}

// Open returns the ledger of a project, which need not exist. Only adding to it creates anything.
func Open(projectDir string) *Ledger { return &Ledger{} }

// Models lists the unique ids that have records or verdicts.
func (l *Ledger) Models() ([]string, error) { return nil, nil }

// Records returns a model's records, oldest first.
func (l *Ledger) Records(uniqueID string) ([]Record, []Damage) { return nil, nil }

// Add stores a record.
func (l *Ledger) Add(record Record) (added bool, err error) { return false, errors.ErrUnsupported }

// Verdicts returns a model's verdicts, oldest first.
func (l *Ledger) Verdicts(uniqueID string) ([]Verdict, []Damage) { return nil, nil }

// AddVerdict stores a verdict.
func (l *Ledger) AddVerdict(verdict Verdict) error { return errors.ErrUnsupported }
