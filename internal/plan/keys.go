package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/scoring"
)

const (
	maxKeyColumns = 4
	maxNamedKeys  = 4
)

// candidateKey is a set of columns that might identify a row from one build to the next.
type candidateKey struct {
	columns []string
	// grain is the key as the SQL or dbt declares it. It is nil for a key that only a name or a probe suggests.
	grain *shape.Key
	// problem says why the SQL rules the key out. Only a key that the engineer chose has one.
	problem string
}

// chosenKey is the key that a plan would match rows by.
type chosenKey struct {
	candidateKey
	proof scoring.KeyProof
}

func isID(c shape.Column) bool {
	_, ok := naming.KeyRank(c.Name)
	return ok && !c.IsTime() && c.Class != dialect.Float && c.Class != dialect.Boolean
}

func (d *Draft) column(name string) shape.Column {
	c, _ := d.table.Column(name)
	return c
}

// candidateKeys ranks the SQL's grain and tested keys before names. A key must also be stable: the id of a customer's
// latest order is unique, yet a merge on it would keep every order that was ever the latest.
func (d *Draft) candidateKeys() []candidateKey {
	if len(d.Overrides.Key) > 0 {
		return []candidateKey{d.overriddenKey()}
	}
	var keys []candidateKey
	for _, key := range d.table.Keys() {
		wholeRow := key.Proof == shape.ByDistinct && len(key.Columns) > 2
		if len(key.Columns) > 0 && !wholeRow && every(key.Columns, func(name string) bool { return name != "" && d.column(name).Stable() }) {
			keys = append(keys, candidateKey{columns: key.Columns, grain: &key})
		}
	}
	for _, c := range d.namedKeys() {
		// One part of a known composite key is unique only by luck.
		if !slices.ContainsFunc(keys, func(k candidateKey) bool { return k.grain != nil && hasName(k.columns, c.Name) }) {
			keys = append(keys, candidateKey{columns: []string{c.Name}})
		}
	}
	return keys
}

func (d *Draft) namedKeys() []shape.Column {
	var ids []shape.Column
	for _, c := range d.table.Columns() {
		if repeated := d.table.Unnested() && c.Copied; isID(c) && c.Stable() && !repeated {
			ids = append(ids, c)
		}
	}
	rank := func(c shape.Column) int { rank, _ := naming.KeyRank(c.Name); return rank }
	ownsTable := func(c shape.Column) bool { return naming.Identifies(c.Name, d.Node.Name) }
	ownsSource := func(c shape.Column) bool {
		return slices.ContainsFunc(c.Origins, func(o shape.Origin) bool {
			return naming.Identifies(o.Column, o.Source.Name) || strings.EqualFold(o.Column, "id")
		})
	}
	slices.SortStableFunc(ids, func(a, b shape.Column) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), falseLast(ownsTable(a), ownsTable(b)), falseLast(ownsSource(a), ownsSource(b)))
	})
	return ids[:min(len(ids), maxNamedKeys)]
}

func (d *Draft) overriddenKey() candidateKey {
	var key candidateKey
	for _, name := range d.Overrides.Key {
		c, ok := d.table.Column(d.Dialect.Stored(name, false))
		switch {
		case !ok:
			key.problem, c.Name = "the model has no column "+name, name
		case c.Revised:
			key.problem = d.name(c.Name) + " changes as other rows arrive"
		}
		key.columns = append(key.columns, c.Name)
	}
	for _, known := range d.table.Keys() {
		if key.grain == nil && every(known.Columns, func(name string) bool { return hasName(key.columns, name) }) {
			key.grain = &known
		}
	}
	return key
}

// Hint names columns that downstream models group or join this one by.
func (d *Draft) Hint(columns []string) { d.hints = append(d.hints, columns...) }

// keyParts lists the columns to combine when no candidate holds. Times that move are left out: a key that includes one
// is unique in any table, and matches nothing after an update.
func (d *Draft) keyParts() []string {
	if len(d.Overrides.Key) > 0 {
		return nil
	}
	var hinted, ids, others []string
	for _, c := range d.table.Columns() {
		switch {
		case c.Name == "" || !c.Stable() || c.Class == dialect.Float || c.IsTime() && originRole(c) <= naming.ArrivalTime:
		case hasName(d.hints, c.Name):
			hinted = append(hinted, c.Name)
		case isID(c):
			ids = append(ids, c.Name)
		case c.IsTime() || naming.NumbersRows(c.Name):
			others = append(others, c.Name)
		}
	}
	return slices.Concat(hinted, ids, others)
}

// chooseKey takes the best candidate that the probes did not rule out.
func (d *Draft) chooseKey(target probe.Profile) chosenKey {
	if best := target.BestKey(); best != nil {
		key := candidateKey{columns: best}
		if i := slices.IndexFunc(d.keys, func(k candidateKey) bool { return sameNames(k.columns, best) }); i >= 0 {
			key = d.keys[i]
		}
		return chosenKey{key, scoring.KeyProbed}
	}
	empty := target.Rows != nil && *target.Rows == 0
	for _, key := range d.keys {
		if target.Key(key.columns) != nil && !empty {
			continue
		}
		if d.declares(key) {
			return chosenKey{key, scoring.KeyDeclared}
		}
		return chosenKey{key, scoring.KeyNamed}
	}
	switch {
	case len(d.Overrides.Key) > 0:
		return chosenKey{d.keys[0], scoring.KeyFailed}
	case len(d.keys) > 0:
		return chosenKey{proof: scoring.KeyFailed}
	}
	return chosenKey{}
}

// declares reports whether a key needs no probe. A unique test lets NULLs through, and a merge would duplicate them.
func (d *Draft) declares(key candidateKey) bool {
	if key.grain == nil || key.problem != "" {
		return false
	}
	switch key.grain.Proof {
	case shape.ByTest:
		return every(key.columns, func(name string) bool { return d.column(name).NotNull })
	case shape.ByConstraint:
		return false
	case shape.ByGrouping, shape.ByDeduplication, shape.ByDistinct:
	}
	return true
}

// isSourceID reports whether the key is one column, taken as it is from a source in which it identifies the row.
func (d *Draft) isSourceID(key candidateKey) bool {
	return len(key.columns) == 1 && d.column(key.columns[0]).Copied && (key.grain == nil || key.grain.Proof >= shape.ByTest)
}

// fixed reports whether a column can be trusted to keep its value when its row is updated. A surrogate key
// is only as fixed as what it is made from.
func fixed(c shape.Column) bool {
	return isID(c) && c.Copied || every(c.Origins, func(o shape.Origin) bool {
		_, id := naming.KeyRank(o.Column)
		return id || o.InKey() || o.Role() == naming.CreationTime
	})
}

// uniquenessSQL is a query that returns no rows when the key holds.
func (d *Draft) uniquenessSQL(key []string) string {
	var columns, nulls []string
	for _, name := range key {
		columns, nulls = append(columns, d.name(name)), append(nulls, d.name(name)+" is null")
	}
	list := strings.Join(columns, ", ")
	return fmt.Sprintf("select %s, count(*) as copies from %s group by %[1]s having count(*) > 1 or %[3]s",
		list, d.Dialect.QuotePath(d.table.Relation...), strings.Join(nulls, " or "))
}
