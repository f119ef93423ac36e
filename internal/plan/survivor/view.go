package survivor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/rewrite"
)

var errColumnsUnknown = errors.New("the view must list the model's columns, which are not all known; run `dbt docs generate`, or scan with a warehouse connection")

func ref(model string) string { return "{{ ref(" + jinja.Quote(model) + ") }}" }

// ownRef names the model itself.
func (w *writer) ownRef() string {
	if w.Node.Version == "" {
		return ref(w.Node.Name)
	}
	return "{{ ref(" + jinja.Quote(w.Node.Name) + ", v=" + jinja.Quote(w.Node.Version) + ") }}"
}

// view keeps the model's config() calls, and with them its alias, tags, grants and hooks.
func (w *writer) view(decision Conversion) (string, error) {
	columns, err := w.viewColumns()
	if err != nil {
		return "", err
	}
	sql := "select" + columns + "\nfrom " + ref(w.winners())
	if w.split {
		if sql, err = w.bothSides(); err != nil {
			return "", err
		}
		sql += "select" + columns + "\nfrom winners"
	}
	if passes := w.stored.passes; len(passes) > 0 {
		sql += "\nwhere " + strings.Join(mapped(passes, w.name), " and ")
	}
	var header strings.Builder
	for _, tag := range w.stored.source.configs {
		header.WriteString(tag.In(w.stored.source.text) + "\n\n")
	}
	config := settings("materialized", "'view'")
	if w.Dialect.CopiesGrants {
		config = append(config, settings("copy_grants", "true")...)
	}
	return w.configured(header.String()+sql+"\n", rewrite.Plan{Settings: config, Summary: decision.Summary, Assumptions: decision.Assumptions})
}

func (w *writer) bothSides() (string, error) {
	live := w.storedColumns()
	history := live
	if w.columns == nil {
		var err error
		if history, err = w.starWithout(frozenRows); err != nil {
			return "", err
		}
	}
	frozen, recent := "select "+history+" from "+ref(w.history()), "select "+live+" from "+ref(w.winners())
	// Only a dynamic table can hold a NULL key, and only a ranking of everything can match one.
	if w.Dialect.DynamicTables && slices.ContainsFunc(w.dedup.key, func(t term) bool { return !t.notNull }) {
		return fmt.Sprintf(rankAll, frozen, recent, w.ranked("\n    ")), nil
	}
	inLive := "exists (select 1 from " + ref(w.winners()) + " as live where " + w.sameKey("live", "history") + ")"
	return fmt.Sprintf(rankLiveKeys, frozen, recent, w.ranked("\n    "), inLive), nil
}

const rankAll = `with contenders as (
    %s
    union all
    %s
),

winners as (
    %s
)

`

// rankLiveKeys spares each reader a ranking of the whole history.
const rankLiveKeys = `with contenders as (
    %[1]s as history
    where %[4]s
    union all
    %[2]s
),

live_winners as (
    %[3]s
),

winners as (
    %[1]s as history
    where not %[4]s
    union all
    select * from live_winners
)

`

func (w *writer) clockNamed(column string) int {
	return slices.IndexFunc(w.dedup.clocks, func(c clock) bool { return strings.EqualFold(c.name, column) })
}

// viewColumns is the view's select list, with the space before it.
func (w *writer) viewColumns() (string, error) {
	if w.columns == nil && len(w.dedup.clocks) > 0 {
		return w.starWithClocks()
	}
	if w.columns == nil {
		star, err := w.starWithout(mapped(w.stored.hidden, w.name)...)
		return " " + star, err
	}
	return "\n    " + strings.Join(mapped(w.columns, w.viewItem), ",\n    "), nil
}

func (w *writer) viewItem(column string) string {
	if i := w.clockNamed(column); i >= 0 {
		return w.stored.clocks[i] + " as " + w.name(column)
	}
	return w.name(column)
}

// starWithClocks serves `select *, now() as stamp` over unknown columns, where the clocks are known to come last.
func (w *writer) starWithClocks() (string, error) {
	top, clocks := w.dedup.layers[0], w.dedup.clocks
	inTop := !slices.ContainsFunc(clocks, func(c clock) bool { return c.expression.layer > 0 })
	cuts := w.dedup.clockCuts
	if !inTop || len(clocks) > 1 || cuts[len(cuts)-1].End != top.last().End {
		return "", errColumnsUnknown
	}
	star, err := w.starWithout(mapped(w.stored.hidden, w.name)...)
	return "\n    " + star + ",\n    " + w.viewItem(clocks[0].name), err
}

// storedColumns lists the columns of the winners' table.
func (w *writer) storedColumns() string {
	if w.columns == nil {
		return "*"
	}
	columns := slices.DeleteFunc(slices.Clone(w.columns), func(column string) bool { return w.clockNamed(column) >= 0 })
	return w.names(append(columns, w.stored.hidden...))
}

func (w *writer) starWithout(columns ...string) (string, error) {
	keyword := w.Dialect.StarWithout
	switch {
	case len(columns) == 0:
		return "*", nil
	case keyword == "":
		return "", errColumnsUnknown
	}
	return "* " + keyword + " (" + commas(columns) + ")", nil
}
