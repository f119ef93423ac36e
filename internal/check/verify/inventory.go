package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// inventory is what verify knows of a scratch schema. It lives in a table there, so that a later call on any machine
// can tell what is ours. A name is listed before anything is made under it.
type inventory struct {
	ownsSchema bool
	made       []string
	shadows    map[string]shadow
	// runs holds the calls that are using the schema, or were killed.
	runs map[string]lease
}

// The kinds of row in the inventory's table.
const (
	schemaEntry = "schema"
	madeEntry   = "made"
	shadowEntry = "shadow"
	runEntry    = "run"
)

const createdByUs = "created"

func (s *scratch) inventoryName() string { return s.Dialect.Stored("incrementalize_inventory", false) }

func (s *scratch) createInventory(ctx context.Context) error {
	origin := "found"
	if s.ownsSchema {
		origin = createdByUs
	}
	text := func(value string) string { return s.Dialect.Text(s.Dialect.Literal(value)) }
	return s.exec(ctx, fmt.Sprintf("create table %s as select %s as kind, %s as item, %s as detail",
		s.path(s.inventoryName()), text(schemaEntry), text(s.Schema), text(origin)))
}

// load reads the inventory, if the schema has one.
func (s *scratch) load(ctx context.Context) (found bool, err error) {
	s.inventory = inventory{shadows: map[string]shadow{}, runs: map[string]lease{}}
	if columns, err := s.columns(ctx, s.inventoryName()); columns == nil {
		return false, err
	}
	result, err := s.query(ctx, "select kind, item, detail from "+s.path(s.inventoryName()))
	if err != nil {
		return false, fmt.Errorf("reading what verify made in %s: %w", s.Schema, err)
	}
	for _, row := range result.Rows {
		switch item, detail := row[1].Text, row[2].Text; row[0].Text {
		case schemaEntry:
			s.ownsSchema = detail == createdByUs
		case madeEntry:
			s.made = append(s.made, item)
		case runEntry:
			var l lease
			_ = json.Unmarshal([]byte(detail), &l) // an entry with no lease has run out
			s.runs[item] = l
		case shadowEntry:
			// A shadow that cannot be read starts again.
			if state := (shadow{}); json.Unmarshal([]byte(detail), &state) == nil {
				s.shadows[item] = state
			}
		}
	}
	return true, nil
}

func (s *scratch) insert(ctx context.Context, kind, detail string, items ...string) error {
	rows := make([]string, len(items))
	for i, item := range items {
		rows[i] = "(" + s.literals(kind, item, detail) + ")"
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.exec(ctx, "insert into "+s.path(s.inventoryName())+" (kind, item, detail) values "+strings.Join(rows, ", "))
}

func (s *scratch) delete(ctx context.Context, kind string, items ...string) error {
	if len(items) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.exec(ctx, fmt.Sprintf("delete from %s where kind = %s and item in (%s)", s.path(s.inventoryName()), s.literals(kind), s.literals(items...)))
}

func (s *scratch) literals(values ...string) string {
	return strings.Join(each(values, s.Dialect.Literal), ", ")
}

// list writes down the names reserved so far.
func (s *scratch) list(ctx context.Context) error {
	names := s.unsaved
	if s.unsaved = nil; len(names) == 0 {
		return nil
	}
	return s.insert(ctx, madeEntry, "", names...)
}

// unlist frees the names that no shadow keeps.
func (s *scratch) unlist(ctx context.Context) error {
	if err := s.delete(ctx, madeEntry, slices.DeleteFunc(slices.Clone(s.made), s.keeps)...); err != nil {
		return err
	}
	s.made, s.unsaved = slices.DeleteFunc(s.made, func(name string) bool { return !s.keeps(name) }), nil
	return nil
}

func (s *scratch) keeps(name string) bool {
	for _, state := range s.shadows {
		if slices.ContainsFunc(state.names(), func(kept string) bool { return strings.EqualFold(kept, name) }) {
			return true
		}
	}
	return false
}

func (s *scratch) remember(ctx context.Context, uniqueID string, state shadow) error {
	ctx = context.WithoutCancel(ctx) // an interrupt between the two statements would lose the shadow
	text, err := json.Marshal(state)
	if err == nil {
		err = s.forget(ctx, uniqueID)
	}
	if err != nil {
		return err
	}
	s.shadows[uniqueID] = state
	return s.insert(ctx, shadowEntry, string(text), uniqueID)
}

func (s *scratch) forget(ctx context.Context, uniqueID string) error {
	if err := s.delete(ctx, shadowEntry, uniqueID); err != nil {
		return err
	}
	delete(s.shadows, uniqueID)
	return nil
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
