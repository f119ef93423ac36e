package rel

import (
	"slices"
	"strings"
)

// Dependencies are the functional dependencies among a node's columns. Those of a scan are only declared, so they may
// guide a choice but never make a plan right.
type Dependencies struct {
	// Keys are sets of columns in which no two rows agree.
	Keys         [][]*Column
	implications []implication
}

// implication says that rows which agree in from also agree in to.
type implication struct {
	from []*Column
	to   *Column
}

const maxKeys = 8

// Closure is every column that the given ones determine.
func (d Dependencies) Closure(columns []*Column) ColumnSet {
	closure := SetOf(columns...)
	for grew := true; grew; {
		grew = false
		for _, rule := range d.implications {
			grew = closure.HasAll(rule.from) && closure.Add(rule.to) || grew
		}
	}
	return closure
}

// IsKey reports whether no two rows agree in the columns.
func (d Dependencies) IsKey(columns []*Column) bool {
	return len(d.Keys) > 0 && slices.ContainsFunc(d.Keys, d.Closure(columns).HasAll)
}

// Derive works out a node's dependencies from those below it.
func Derive(node Node) Dependencies {
	switch n := node.(type) {
	case *Scan:
		return scanKeys(n)
	case *Values:
		return Dependencies{Keys: [][]*Column{nil}}
	case *Filter:
		d := Derive(n.Input)
		d.assume(n.Conditions)
		return d
	case *Project:
		d := Derive(n.Input)
		for _, c := range n.Columns {
			d.define(c)
		}
		return d
	case *Join:
		return joinKeys(n)
	case *Aggregate:
		d := Derive(n.Input)
		// A key of the input that is among the groups is often much smaller than all of them.
		grouped := SetOf(n.Keys...)
		kept := slices.DeleteFunc(slices.Clone(d.Keys), func(key []*Column) bool { return len(key) >= len(n.Keys) || !grouped.HasAll(key) })
		if d.Keys = nil; !n.HasSets {
			d.Keys = append([][]*Column{n.Keys}, kept...)
		}
		return d
	case *Top:
		d := Derive(n.Input)
		d.addKey(n.Partition)
		return d
	case *SetOp:
		if !n.All {
			return Dependencies{Keys: [][]*Column{n.Columns}}
		}
		return taggedKeys(n)
	case *Unnest:
		return Dependencies{implications: Derive(n.Input).implications}
	case *Opaque:
		if n.Barrier == Limit || n.Barrier == Sample {
			return Derive(n.Below[0])
		}
	case *Apply, *Window, *Sort:
		return Derive(n.Inputs()[0])
	}
	return Dependencies{}
}

// taggedKeys finds the key of a union in which one column is another constant in each branch, and others are a key of each.
func taggedKeys(n *SetOp) Dependencies {
	tag := slices.IndexFunc(n.Columns, func(c *Column) bool {
		seen := map[string]bool{}
		for _, source := range n.Sources[c] {
			if source.Kind == Ref && source.Column.Value != nil {
				source = source.Column.Value
			}
			if source.Kind != Literal || seen[strings.ToLower(source.Detail)] {
				return false
			}
			seen[strings.ToLower(source.Detail)] = true
		}
		return true
	})
	if tag < 0 {
		return Dependencies{}
	}
	var key []*Column
	for i, branch := range n.Branches {
		given := func(c *Column) *Column { return n.Sources[c][i].Column }
		keys := Derive(branch).Keys
		whole := slices.IndexFunc(keys, func(own []*Column) bool {
			return !slices.ContainsFunc(own, func(part *Column) bool {
				return !slices.ContainsFunc(n.Columns, func(c *Column) bool { return given(c) == part })
			})
		})
		if whole < 0 {
			return Dependencies{}
		}
		for _, c := range n.Columns {
			if slices.Contains(keys[whole], given(c)) && !slices.Contains(key, c) {
				key = append(key, c)
			}
		}
	}
	return Dependencies{Keys: [][]*Column{append(key, n.Columns[tag])}}
}

func scanKeys(scan *Scan) (d Dependencies) {
	for _, names := range scan.Table.Keys {
		key := slices.DeleteFunc(slices.Clone(scan.Columns), func(c *Column) bool {
			return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) })
		})
		if len(key) == len(names) {
			d.Keys = append(d.Keys, key)
		}
	}
	return d
}

func joinKeys(join *Join) Dependencies {
	left, right := Derive(join.Left), Derive(join.Right)
	if join.Kind == Semi || join.Kind == Anti || join.Kind == Nearest {
		return left
	}
	var leftEquated, rightEquated []*Column
	for _, condition := range join.On {
		if a, b, ok := equalColumns(condition); ok && Makes(join.Left, a) != Makes(join.Left, b) {
			if !Makes(join.Left, a) {
				a, b = b, a
			}
			leftEquated, rightEquated = append(leftEquated, a), append(rightEquated, b)
		}
	}
	var d Dependencies
	if join.Kind == Full {
		return d
	}
	if right.IsKey(rightEquated) {
		d.Keys = left.Keys
	}
	if join.Kind == Inner && left.IsKey(leftEquated) {
		d.Keys = slices.Concat(d.Keys, right.Keys)
	}
	if len(d.Keys) == 0 && len(left.Keys) > 0 && len(right.Keys) > 0 {
		d.Keys = [][]*Column{slices.Concat(left.Keys[0], right.Keys[0])}
	}
	d.Keys, d.implications = d.Keys[:min(len(d.Keys), maxKeys)], left.implications
	if join.Kind == Inner {
		d.implications = append(d.implications, right.implications...)
		d.assume(join.On)
	}
	return d
}

func (d *Dependencies) define(c *Column) {
	if c.Value.Portable() {
		var from []*Column
		c.Value.EachColumn(func(read *Column) { from = append(from, read) })
		d.implications = append(d.implications, implication{from, c})
	}
	if c.Value.Kind == Ref {
		d.implications = append(d.implications, implication{[]*Column{c}, c.Value.Column})
	}
}

// assume adds what holds of the rows that pass some conditions.
func (d *Dependencies) assume(conditions []*Expr) {
	for _, condition := range conditions {
		if a, b, ok := equalColumns(condition); ok {
			d.implications = append(d.implications, implication{[]*Column{a}, b}, implication{[]*Column{b}, a})
		} else if window := FirstOnly(condition); window != nil {
			d.addKey(window.Partition)
		} else if condition.Is("=") && condition.Args[0].Kind == Ref && condition.Args[1].Kind == Literal {
			d.implications = append(d.implications, implication{nil, condition.Args[0].Column})
		}
	}
}

// addKey puts a key first, since the newest says most about what a row now stands for.
func (d *Dependencies) addKey(values []*Expr) {
	key := make([]*Column, len(values))
	for i, value := range values {
		if key[i] = value.Column; value.Kind != Ref {
			return
		}
	}
	d.Keys = slices.Concat([][]*Column{key}, d.Keys[:min(len(d.Keys), maxKeys)])
}

func equalColumns(e *Expr) (a, b *Column, ok bool) {
	if !e.Is("=") || e.Args[0].Kind != Ref || e.Args[1].Kind != Ref {
		return nil, nil, false
	}
	return e.Args[0].Column, e.Args[1].Column, true
}

// FirstOnly returns the window of a condition that keeps one row of each partition: row_number() = 1.
func FirstOnly(condition *Expr) *Window {
	if condition.Kind != Scalar || len(condition.Args) != 2 {
		return nil
	}
	number, form := condition.Args[0], "n "+condition.Op+" "+condition.Args[1].Detail
	if number.Kind == Literal {
		number, form = condition.Args[1], number.Detail+" "+condition.Op+" n"
	}
	if number.Kind != Ref || !slices.Contains([]string{"n = 1", "n <= 1", "n < 2", "1 = n", "1 >= n", "2 > n"}, form) {
		return nil
	}
	if window, ok := number.Column.Owner.(*Window); ok && window.Column.Value.Op == "row_number" {
		return window
	}
	return nil
}
