package telemetry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/incrementalize/incrementalize/telemetry/internal/tabular"
)

// binding says where the fields of a layout are in the rows under one header.
type binding struct {
	*layout
	header  *tabular.Header
	sources [fieldCount][]source
	// unread lists the columns that could turn out to hold statuses, where none is known to.
	unread []int
}

// source is a column, or with a path a value inside its JSON.
type source struct {
	column int
	path   string
}

func (l *layout) bind(header *tabular.Header) *binding {
	keys := make([]string, len(header.Names))
	for i, name := range header.Names {
		keys[i] = tabular.Key(name)
	}
	b := &binding{layout: l, header: header}
	for f, names := range l.columns {
		for _, name := range names {
			if b.add(field(f), keys, name, "") {
				continue
			}
			if record, path, dotted := strings.Cut(name, "."); dotted {
				b.add(field(f), keys, record, path)
			}
		}
	}
	return b
}

// add binds every column of that name: in JSON, records may spell one key in several ways.
func (b *binding) add(f field, keys []string, name, path string) (found bool) {
	key := tabular.Key(name)
	for column := range keys {
		if keys[column] == key {
			b.sources[f], found = append(b.sources[f], source{column, path}), true
		}
	}
	return found
}

func (b *binding) has(f field) bool { return len(b.sources[f]) > 0 }

// known is the set of the header's columns that the layout reads.
func (b *binding) known() map[int]bool {
	known := map[int]bool{}
	for _, sources := range b.sources {
		for _, s := range sources {
			known[s.column] = true
		}
	}
	return known
}

// value returns the first of a field's values that is not null, without padding.
func (b *binding) value(cells []string, f field) string {
	for _, s := range b.sources[f] {
		cell := strings.TrimSpace(cells[s.column])
		if s.path != "" {
			cell = jsonCell(cell, b.header.Names[s.column]).Get(s.path).String()
		}
		if !tabular.IsPlaceholder(cell) || f.isName() && !tabular.IsNull(cell) {
			return cell
		}
	}
	return ""
}

// jsonCell parses a nested value. Some tools wrap it in its column's name, and pandas writes it with single quotes.
func jsonCell(cell, column string) gjson.Result {
	if strings.HasPrefix(strings.TrimPrefix(cell, "["), "{'") {
		cell = strings.ReplaceAll(cell, "'", `"`)
	}
	value := gjson.Parse(cell)
	if strings.HasPrefix(strings.TrimLeft(cell, "{ \r\n"), `"`+column+`"`) {
		return value.Get(gjson.Escape(column))
	}
	return value
}

// bestFits returns the layouts that know most of the header's columns.
func bestFits(header *tabular.Header) (best []*binding) {
	most := 2 // one known name can be a word in a title
	for _, l := range layouts {
		b := l.bind(header)
		switch fit := len(b.known()); {
		case fit > most:
			most, best = fit, []*binding{b}
		case fit == most:
			best = append(best, b)
		}
	}
	return best
}

func isHeader(names []string) bool { return len(bestFits(&tabular.Header{Names: names})) > 0 }

// csvlogHeader names the cells of a csvlog record, which it knows by a severity followed by a SQLSTATE.
func csvlogHeader(cells []string) []string {
	const minFields, severity, state = 22, 11, 12
	severities := []string{"DEBUG", "INFO", "NOTICE", "WARNING", "ERROR", "LOG", "FATAL", "PANIC"}
	if len(cells) < minFields || !slices.Contains(severities, cells[severity]) || len(cells[state]) != 5 {
		return nil
	}
	names := slices.Clone(csvlogColumns)
	for len(names) < len(cells) {
		names = append(names, "unused")
	}
	return names
}

const exportAdvice = "export the result of the query that `incrementalize history-sql` prints, as CSV with a header or as JSON"

var errUnknownLayout = errors.New("no columns of a query history were found, such as query_text and start_time; " + exportAdvice)

// detect picks the layout of a header. first is the first row under it, if there is one.
func detect(header *tabular.Header, first []string) (*binding, error) {
	fits := bestFits(header)
	if len(fits) == 0 {
		return nil, errUnknownLayout
	}
	complete := slices.DeleteFunc(slices.Clone(fits), func(b *binding) bool { return b.missing() != nil })
	if len(complete) == 0 {
		return nil, fits[0].missing()
	}
	best := complete[0]
	for _, rival := range complete[1:] {
		if first == nil || !best.has(fieldExecution) || rival.unit == best.unit {
			continue
		}
		// Snowflake and Redshift share column names but not units. Their ids tell them apart.
		id := best.value(first, fieldID)
		if id == "" {
			return nil, fmt.Errorf("the columns fit both %s and %s, whose execution_time differs in unit; "+
				"add query_id to the export", best.title, rival.title)
		}
		if numeric := strings.Trim(id, "0123456789") == ""; rival.numericIDs == numeric {
			best = rival
		}
	}
	best.findStatus(first)
	return best, nil
}

// missing reports the first needed column that is absent.
func (b *binding) missing() error {
	needs := b.needs
	if len(b.columns[fieldStart]) > 0 && !b.has(fieldStart) { // the start must then come from the end and a duration
		needs = append(slices.Clip(needs), []field{fieldStart, fieldExecution, fieldElapsed})
	}
	for _, anyOf := range needs {
		if slices.ContainsFunc(anyOf, b.has) {
			continue
		}
		var names []string
		for _, f := range anyOf {
			names = append(names, b.columns[f][0])
		}
		return fmt.Errorf("this looks like %s, but has no column %s; %s", b.title, strings.Join(names, " or "), exportAdvice)
	}
	return nil
}
