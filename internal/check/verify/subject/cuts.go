package subject

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/check/verify"
	"github.com/incrementalize/incrementalize/internal/plan/follow"
	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/plan/plain"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/rel"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/scoring"
)

// incrementalFilter is what is known of how an incremental run picks its rows.
type incrementalFilter struct {
	// origins are the source columns that it follows. Where the SQL does not show them, names holds the words to go by.
	origins []lineage.Origin
	names   []string
	// guarded holds the origins of the cutoff, when that ignores times ahead of the clock.
	guarded                  []lineage.Origin
	readsClock, isMicrobatch bool
}

func (d *Finder) filterOf(s *verify.Subject, r *assess.Recommendation, model followed) incrementalFilter {
	if r == nil {
		return d.writtenFilter(s, model)
	}
	f := incrementalFilter{origins: r.Origins, names: r.Watermarks, isMicrobatch: r.Plan.Strategy == scoring.Microbatch}
	if anchor, ok := model.table.Column(r.Anchor); ok && r.Anchor != "" {
		f.guarded = anchor.Origins
	}
	return f
}

var (
	sqlWord    = regexp.MustCompile(`\w+`)
	upperBound = regexp.MustCompile(`<=?\s*\w+`)
	clockWords = []string{"current_date", "current_timestamp", "getdate", "now", "sysdate", "today", "utcnow", "run_started_at", "localtimestamp"}
)

// writtenFilter reads a model that is already incremental, going by the columns that its is_incremental() blocks name.
func (d *Finder) writtenFilter(s *verify.Subject, model followed) incrementalFilter {
	text := incrementalText(s.Node.RawCode)
	for _, id := range s.Node.Macros {
		if macro := d.project.Manifest.Macro(id); macro != nil && macro.Package != "dbt" && (strings.Contains(macro.SQL, "is_incremental") || strings.Contains(text, macro.Name)) {
			text += " " + macro.SQL
		}
	}
	f := incrementalFilter{names: sqlWord.FindAllString(strings.ToLower(text), -1), isMicrobatch: s.Node.Config.IncrementalStrategy == "microbatch"}
	// A comparison `<= current_timestamp` only guards the cutoff, as our own patches do.
	unguarded := sqlWord.FindAllString(upperBound.ReplaceAllString(strings.ToLower(text), ""), -1)
	f.readsClock = slices.ContainsFunc(clockWords, func(word string) bool { return slices.Contains(unguarded, word) })
	if d.Overrides.Watermark != "" {
		f.names = []string{strings.ToLower(d.Overrides.Watermark)}
	} else if !strings.Contains(text, "is_incremental") {
		f.names = sqlWord.FindAllString(strings.ToLower(s.Node.RawCode), -1)
	}
	named := func(table *lineage.Table) (first string, origins []lineage.Origin) {
		for _, c := range model.follower.Fields(table) {
			if c.IsTime() && slices.Contains(f.names, strings.ToLower(c.Name)) {
				first, origins = cmp.Or(first, c.Name), append(origins, c.Origins...)
				f.readsClock = f.readsClock || c.StampsBuild()
			}
		}
		return first, origins
	}
	s.TimeColumn, f.origins = named(model.table)
	stored := slices.Clone(f.origins)
	for _, parent := range d.project.Parents(s.Node) {
		// A joined input may have a column of the same name, so the model's own columns say which sources count.
		_, origins := named(model.project.Table(parent))
		for _, origin := range origins {
			if len(stored) == 0 || slices.ContainsFunc(stored, func(o lineage.Origin) bool { return o.Source.ID == origin.Source.ID }) {
				f.origins = append(f.origins, origin)
			}
		}
	}
	return f
}

// incrementalText returns the tags that call is_incremental(), and the blocks that depend on it or on a cutoff.
func incrementalText(source string) string {
	tokens, _ := jinja.Scan(source) // dbt parsed it
	var text strings.Builder
	depth := 0
	for _, token := range tokens {
		tag := token.In(source)
		mentions := token.Kind != jinja.Text && (strings.Contains(tag, "is_incremental") || strings.Contains(tag, "cutoff"))
		if token.Kind != jinja.Comment && (depth > 0 || mentions) {
			text.WriteString(tag + " ")
		}
		if token.Keyword == "if" && (depth > 0 || mentions) {
			depth++
		} else if token.Keyword == "endif" && depth > 0 {
			depth--
		}
	}
	return text.String()
}

// planReplay chooses the inputs to cut. Only those that the filter follows are: one that is cut apart from the input it
// is joined to would make rows late that never were.
func (d *Finder) planReplay(s *verify.Subject, f incrementalFilter, model followed) {
	if f.isMicrobatch {
		s.Obstacle = "Microbatch picks its batches by the clock, which a replay cannot turn back. Use --shadow."
		return
	}
	for _, origin := range f.origins {
		node := d.project.Manifest.Node(origin.Source.ID)
		if node == nil || node == s.Node || node.Config.Materialized == "ephemeral" || slices.ContainsFunc(s.Cuts, func(c verify.Cut) bool { return c.Node == node }) {
			continue
		}
		if cut, ok := d.cut(node, columnsFrom(f.origins, node), plain.ColumnsFrom(model.columns(), origin.Source)); ok {
			s.Cuts = append(s.Cuts, cut)
		} else {
			s.Doubt = node.Name + " has no date or timestamp to be cut by, so it ran ahead of the other inputs"
		}
	}
	if len(s.Cuts) == 0 {
		if s.Doubt, s.Cuts = "", d.guessCuts(s.Node, f.names); len(s.Cuts) > 1 {
			s.Doubt = "the inputs to cut were chosen by their columns' names alone"
		}
	}
	for i, cut := range s.Cuts {
		times := timeNames(d.timesOf(cut.Node))
		if j := slices.IndexFunc(times, func(t string) bool { return t != cut.Column && hasFolded(columnsFrom(f.guarded, cut.Node), t) }); j >= 0 {
			s.Cuts[i].Guarded = times[j]
		}
		if cut.Basis == verify.ByChange && joinsItself(model, s.TimeColumn, cut.Node) {
			s.Doubt = "a changed row of " + cut.Node.Name + " is hidden until its last version, also from the rows that are joined to it"
		}
	}
	switch {
	case len(s.Cuts) == 0:
		s.Obstacle = "No input has a date or timestamp by which to replay it. Use --shadow."
	case f.readsClock:
		s.Doubt = "the filter reads the clock, which a replay cannot turn back"
	}
}

// cut chooses how to turn one input back, given the columns that the filter follows and those that the model outputs.
func (d *Finder) cut(node *manifest.Node, followed, output []string) (cut verify.Cut, ok bool) {
	source := d.timesOf(node)
	first := func(holds func(column string) bool) string {
		if i := slices.IndexFunc(timeNames(source), holds); i >= 0 {
			return timeNames(source)[i]
		}
		return ""
	}
	follows := func(column string) bool { return hasFolded(followed, column) }
	arrival := cmp.Or(first(func(c string) bool { return source.Role(c) == naming.ArrivalTime && follows(c) }), plain.TimeWithRole(source, naming.ArrivalTime))
	// Hiding a row until its last change is fair only to a model which that change is known to reach.
	change := cmp.Or(
		first(func(c string) bool { return source.Role(c) == naming.ChangeTime && follows(c) }),
		first(func(c string) bool { return source.Role(c) == naming.ChangeTime && hasFolded(output, c) }),
	)
	switch {
	case arrival != "":
		cut = verify.Cut{Node: node, Column: arrival, Basis: verify.ByArrival}
	case change != "":
		cut = verify.Cut{Node: node, Column: change, Basis: verify.ByChange}
	default:
		cut = verify.Cut{Node: node, Column: first(follows), Basis: verify.ByFollowed}
	}
	other := first(func(c string) bool { return c != cut.Column && follows(c) })
	switch cut.Fallback = cmp.Or(other, plain.TimeWithRole(source, naming.CreationTime)); cut.Basis {
	case verify.ByArrival:
		cut.Event = cut.Fallback
	case verify.ByChange:
		cut.Event = other
	case verify.ByFollowed:
		cut.Fallback = other
	}
	return cut, cut.Column != ""
}

// guessCuts is for SQL that does not show where its times come from. It takes the topmost inputs that have a time of
// one of the names, or else the sources that say when their rows arrived or changed.
func (d *Finder) guessCuts(model *manifest.Node, names []string) []verify.Cut {
	var named, stamped []verify.Cut
	covered := map[string]bool{}
	for _, node := range d.project.Upstream([]*manifest.Node{model}) {
		covered[node.UniqueID] = slices.ContainsFunc(node.Parents, func(id string) bool { return covered[id] })
		if node == model || node.Config.Materialized == "ephemeral" || covered[node.UniqueID] {
			continue
		}
		times := timeNames(d.timesOf(node))
		if slices.ContainsFunc(times, func(t string) bool { return hasFolded(names, t) }) {
			cut, _ := d.cut(node, names, nil)
			named, covered[node.UniqueID] = append(named, cut), true
		} else if cut, ok := d.cut(node, nil, times); ok && node.Kind != manifest.Model {
			stamped = append(stamped, cut)
		}
	}
	if len(named) > 0 {
		return named
	}
	return stamped
}

// timesOf describes a node by the columns that the warehouse says are times. A name alone will not do for a cut.
func (d *Finder) timesOf(node *manifest.Node) *lineage.Table {
	times := slices.DeleteFunc(d.catalog.Columns(node), func(c rel.TableColumn) bool { return !c.Class.IsTime() })
	return &lineage.Table{Table: &rel.Table{Columns: times}, Node: node}
}

func timeNames(t *lineage.Table) (names []string) {
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	return names
}

func joinsItself(model followed, column string, node *manifest.Node) bool {
	if _, ok := model.table.Column(column); !ok || column == "" {
		return false
	}
	reach := model.follower.Slice(model.table, follow.Request{Mode: follow.Since, Columns: []string{column}})
	return slices.ContainsFunc(reach.Sides, func(side follow.Side) bool { return side.Source.Node == node })
}

func columnsFrom(origins []lineage.Origin, node *manifest.Node) []string {
	var columns []string
	for _, origin := range origins {
		if origin.Source.ID == node.UniqueID {
			columns = append(columns, origin.Column)
		}
	}
	return columns
}

func hasFolded(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
