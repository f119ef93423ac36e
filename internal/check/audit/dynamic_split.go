package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/plan/survivor"
	"github.com/incrementalize/incrementalize/internal/sql/rel"

	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
)

// seamBound is a comparison of a column with a literal time.
type seamBound struct {
	column, op string
	at         time.Time
}

func (b seamBound) String() string {
	return b.column + " " + b.op + " " + strings.TrimSuffix(b.at.Format(time.DateTime), " 00:00:00")
}

// seamSplit is two models of the same input, one bounded above and one below.
type seamSplit struct {
	history, live *manifest.Node
	upper, lower  seamBound
	key           []rel.SortKey
}

// findSplit goes by the bounds and not by names, so that it finds splits written by hand too.
func findSplit(parents []*manifest.Node, d *dialect.Dialect) *seamSplit {
	if len(parents) != 2 || !slices.Equal(parents[0].Parents, parents[1].Parents) {
		return nil
	}
	bounds := [2][]seamBound{seamBounds(parents[0], d), seamBounds(parents[1], d)}
	var found *seamSplit
	for h, history := range parents {
		for _, upper := range bounds[h] {
			for _, lower := range bounds[1-h] {
				// A bound that both sides have is the model's own filter.
				own := slices.Contains(bounds[1-h], upper) || slices.Contains(bounds[h], lower)
				if !own && upper.op[0] == '<' && lower.op[0] == '>' && (found == nil || found.upper.column != found.lower.column && upper.column == lower.column) {
					found = &seamSplit{history: history, live: parents[1-h], upper: upper, lower: lower}
				}
			}
		}
	}
	if found == nil {
		return nil
	}
	// An incremental live side may be compiled to either of its branches, and both rank.
	dedup := survivor.ContestIn(found.live.CompiledCode, d)
	if dedup == nil {
		return nil
	}
	found.key = dedup.Key
	return found
}

// seamBounds reads the file before the compiled SQL, because a frozen history compiles to no bound at all.
func seamBounds(node *manifest.Node, d *dialect.Dialect) (bounds []seamBound) {
	var written strings.Builder
	tags, _ := jinja.Scan(node.RawCode) // what cannot be read has no bounds
	for _, tag := range tags {
		// A set block's body is Text too.
		if tag.Kind == jinja.Text {
			written.WriteString(tag.In(node.RawCode) + " ")
		}
	}
	for _, sql := range []string{written.String(), node.CompiledCode} {
		tokens, _ := parse.Tokens(sql, d)
		for i := 1; i < len(tokens); i++ {
			column, op := tokens[i-1], tokens[i].Text
			if column.Kind != parse.TokenWord && column.Kind != parse.TokenQuoted || !slices.Contains([]string{"<", "<=", ">", ">="}, op) {
				continue
			}
			if at, ok := literalTime(tokens[i+1:]); ok {
				bounds = append(bounds, seamBound{strings.ToLower(strings.Trim(column.Text, "\"`")), op, at})
			}
		}
	}
	return bounds
}

// literalTime reads the '2024-01-01', timestamp '2024-01-01' or to_date('2024-01-01') that the tokens start with.
func literalTime(tokens []parse.Token) (time.Time, bool) {
	for i, token := range tokens[:min(len(tokens), 3)] {
		if token.Kind == parse.TokenString {
			text := strings.Replace(strings.Trim(token.Text, `'"`), "T", " ", 1)
			for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04", time.DateTime + "Z07:00", time.DateTime + " Z07:00"} {
				if at, err := time.Parse(layout, text); err == nil {
					return at.UTC(), true
				}
			}
		}
		if i == 0 && token.Kind != parse.TokenWord || i == 1 && token.Text != "(" {
			break
		}
	}
	return time.Time{}, false
}

func (s *seamSplit) check(m *Model) (findings []Finding) {
	add := func(code rules.Code, format string, args ...any) {
		findings = append(findings, Finding{Code: code, Detail: fmt.Sprintf(format, args...)})
	}
	sides := fmt.Sprintf("%s has %s and %s has %s", s.history.Name, s.upper, s.live.Name, s.lower)
	switch order, ops := s.upper.at.Compare(s.lower.at), s.upper.op+s.lower.op; {
	case s.upper.column != s.lower.column || order < 0 || order == 0 && ops == "<>":
		add(rules.SeamGap, "%s", sides)
	case order > 0 || ops == "<=>=":
		add(rules.SeamOverlap, "%s", sides)
	}
	keyHoldsSeam := slices.ContainsFunc(s.key, func(key rel.SortKey) bool {
		return key.Value.Kind == rel.Ref && strings.EqualFold(key.Value.Column.Name, s.lower.column)
	})
	if isPlainUnion(m.Node.CompiledCode, m.Project.Dialect) && !keyHoldsSeam {
		add(rules.KeyOnBothSides, "the view does not choose between the winners of %s and %s", s.history.Name, s.live.Name)
	}
	role := naming.RoleOf(s.lower.column)
	for _, source := range m.Project.Table(m.Node).Sources {
		role = min(role, source.Role(s.lower.column))
	}
	switch role {
	case naming.CreationTime, naming.PlannedTime:
		add(rules.SeamIsBusinessTime, "the seam is %s, which is no arrival time", s.lower.column)
	case naming.ChangeTime, naming.OtherTime:
		add(rules.SeamMayNotBeArrival, "the seam is %s, which is not known to be an arrival time", s.lower.column)
	case naming.ArrivalTime:
	}
	if config := s.history.Config; config.Materialized != "incremental" {
		add(rules.HistoryNotFrozen, "%s is materialized as %s", s.history.Name, config.Materialized)
	} else if config.FullRefresh == nil || *config.FullRefresh {
		add(rules.HistoryNotFrozen, "--full-refresh rebuilds %s", s.history.Name)
	}
	return findings
}

// isPlainUnion reports whether a query has a UNION and nothing that could prefer one of a key's rows to another.
func isPlainUnion(sql string, d *dialect.Dialect) bool {
	tokens, _ := parse.Tokens(sql, d)
	has := func(words ...string) bool {
		return slices.ContainsFunc(tokens, func(t parse.Token) bool { return slices.Contains(words, strings.ToLower(t.Text)) })
	}
	return has("union") && !has("over", "on", "join", "group", "exists", "in")
}
