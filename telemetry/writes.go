package telemetry

import (
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
)

// verb is what a statement does to a relation. The order is the one in which dbt sends them.
type verb uint8

const (
	verbNone   verb = iota
	verbView        // CREATE VIEW
	verbDefine      // CREATE TABLE with no query
	verbCreate      // CREATE TABLE AS
	verbDelete      // or TRUNCATE
	verbUpdate
	verbMerge
	verbInsert
	verbReplace // by an empty table, a clone or a swap, which is no part of a build
)

// write is one change that a statement's text makes.
type write struct {
	verb      verb
	temporary bool
	// replaces is true when it discards any table of that name, and brings no query.
	replaces bool
	path     [3]token // as written; the last is the table
}

// relation spells the written name as it is stored.
func (w *write) relation(d *dialect.Dialect) warehouse.Relation {
	stored := func(t token) string { return d.Stored(t.name(), t.quoted()) }
	return warehouse.Relation{Database: stored(w.path[0]), Schema: stored(w.path[1]), Name: stored(w.path[2])}
}

// appendWrites appends the writes of each statement in text.
func appendWrites(writes []write, text string, d *dialect.Dialect) []write {
	for c := newCursor(text, d); c.token != ""; c.next() {
		for c.accept("begin", "then") { // of a script's block
		}
		switch {
		case c.accept("create"):
			w, definesCode := c.create()
			if definesCode {
				return writes
			}
			if w.replaces {
				writes = appendNamed(writes, write{verb: verbReplace, path: w.path})
			}
			writes = appendNamed(writes, w)
		case c.accept("alter"):
			writes = c.swap(writes)
		case c.token.is("with"):
			writes = c.with(writes)
		default:
			writes = c.change(writes)
		}
		if !c.skipStatement() {
			break
		}
	}
	return writes
}

func appendNamed(writes []write, w write) []write {
	if w.verb == verbNone || w.path[2] == "" {
		return writes
	}
	return append(writes, w)
}

// skipStatement moves to the semicolon that ends the statement, and reports whether another may follow.
func (c *cursor) skipStatement() bool {
	if c.token != ";" {
		if _, after, _ := strings.Cut(c.scanner.Rest(), ";"); strings.TrimSpace(after) == "" {
			return false
		}
	}
	for c.token != ";" && c.token != "" {
		c.next()
	}
	return c.token != ""
}

// create reads what follows CREATE. definesCode is true when the statements that follow are stored, not run.
func (c *cursor) create() (w write, definesCode bool) {
	for more := true; more; {
		switch {
		case c.accept("temp", "temporary", "volatile"):
			w.temporary = true
		case c.accept("replace"):
			w.replaces = true
		default:
			more = c.accept("or", "transient", "local", "global", "unlogged", "secure", "iceberg", "hybrid")
		}
	}
	switch {
	case c.accept("view"):
		w.verb = verbView
	case c.accept("table"):
	default:
		return write{}, c.accept("procedure", "task", "rule", "trigger")
	}
	if c.accept("if") {
		c.accept("not")
		c.accept("exists")
	}
	w.temporary = c.accept("#") || strings.HasPrefix(string(c.token), "#") || w.temporary
	if w.path = c.path(); w.verb != verbView {
		w.verb = c.tableSource()
	}
	w.replaces = !w.temporary && (w.verb == verbNone || w.replaces && w.verb == verbDefine)
	return w, false
}

// swap reads what follows ALTER, if that trades two tables' places.
func (c *cursor) swap(writes []write) []write {
	for c.accept("table", "if", "exists") {
	}
	first := c.path()
	if !c.accept("swap") || !c.accept("with") {
		return writes
	}
	return appendNamed(appendNamed(writes, write{verb: verbReplace, path: first}), write{verb: verbReplace, path: c.path()})
}

// tableSource looks past a new table's columns and options for where its rows come from.
func (c *cursor) tableSource() verb {
	if c.accept("clone", "shallow", "deep", "copy") && !c.token.is("grants") {
		return verbNone
	}
	for depth := 0; c.token != ";" && c.token != ""; c.next() {
		switch {
		case c.token == "(":
			depth++
		case c.token == ")":
			depth--
		case depth == 0 && c.token.is("as"):
			return verbCreate
		}
	}
	return verbDefine
}

// with reads common table expressions, which may write, and the statement that they lead to.
func (c *cursor) with(writes []write) []write {
	for depth := 0; c.token != ";" && c.token != ""; {
		previous := c.token
		c.next()
		switch previous {
		case "(":
			if depth++; depth == 1 {
				writes = c.change(writes)
			}
		case ")":
			if depth--; depth == 0 && c.token != "," && !c.token.is("as") {
				return c.change(writes)
			}
		}
	}
	return writes
}

// change reads the start of a DML statement, if the cursor is at one.
func (c *cursor) change(writes []write) []write {
	var w write
	overwrites := false
	switch {
	case c.accept("insert"):
		w.verb, overwrites = verbInsert, c.accept("overwrite")
	case c.accept("merge"):
		w.verb = verbMerge
		for c.accept("with", "schema", "evolution") {
		}
	case c.accept("update"):
		w.verb = verbUpdate
	case c.accept("delete", "truncate"):
		w.verb = verbDelete
	case c.accept("copy"):
		return c.copy(writes)
	default:
		return writes
	}
	for c.accept("into", "from", "table", "if", "exists", "only") {
	}
	if w.path = c.path(); overwrites {
		writes = appendNamed(writes, write{verb: verbDelete, path: w.path})
	}
	writes = appendNamed(writes, w)
	for w.verb == verbDelete && c.accept(",") {
		w.path = c.path()
		writes = appendNamed(writes, w)
	}
	return writes
}

// copy reads a COPY, which inserts unless it copies the table to a file.
func (c *cursor) copy(writes []write) []write {
	c.accept("into")
	w := write{verb: verbInsert, path: c.path()}
	if w.path[2] == "" {
		return writes
	}
	for c.token != "" && c.token != ";" && !c.token.is("to") {
		if c.accept("from") {
			return append(writes, w)
		}
		c.next()
	}
	return writes
}

// path reads a dotted name.
func (c *cursor) path() (path [3]token) {
	push := func(part token) { path = [3]token{path[1], path[2], part} }
	for c.atName() {
		part := c.token
		if !part.quoted() { // a BigQuery project needs no quotes
			part = token(c.scanner.Name(c.scanned))
		}
		if part[0] == '`' && strings.Contains(string(part), ".") { // BigQuery may quote the whole path at once
			for name := range strings.SplitSeq(part.name(), ".") {
				push(token("`" + name + "`"))
			}
		} else {
			push(part)
		}
		if c.next(); !c.accept(".") {
			return path
		}
		if c.accept(".") { // Snowflake's database..table
			push("public")
		}
	}
	return [3]token{}
}

// verbOfType reads the warehouse's word for a statement. A table created by hidden text is taken to have a query.
func verbOfType(statementType string) verb {
	if statementType == "SELECT" {
		return verbNone
	}
	switch strings.ReplaceAll(strings.ToUpper(statementType), " ", "_") {
	case "CREATE_TABLE_AS_SELECT", "CREATE_TABLE_AS", "CTAS", "CREATE", "REPLACE", "REPLACE_TABLE_AS_SELECT":
		return verbCreate
	case "CREATE_TABLE":
		return verbDefine
	case "CREATE_VIEW":
		return verbView
	case "INSERT":
		return verbInsert
	case "UPDATE":
		return verbUpdate
	case "MERGE":
		return verbMerge
	case "DELETE", "TRUNCATE", "TRUNCATE_TABLE":
		return verbDelete
	}
	return verbNone
}

// stagingSuffix starts what dbt appends to a model's name for the relation that it builds first.
const stagingSuffix = "__dbt_tmp"

// cutStaging splits a name before its staging suffix, which may end in the digits of a time or a batch.
func cutStaging(name string) (base, suffix string) {
	start := len(strings.TrimRight(name, "0123456789_Tt")) - len(stagingSuffix)
	if start <= 0 || !strings.EqualFold(name[start:start+len(stagingSuffix)], stagingSuffix) {
		return name, ""
	}
	return name[:start], name[start:]
}

// stagedReads is what a text mentions of dbt's staging. It is found once for a script, however many writes that has.
type stagedReads struct {
	found bool
	// alias is true when the text uses the alias that dbt gives the new rows.
	alias bool
	// bases holds each staging relation's name in lower case, without its suffix, and whether dbt may have cut it short.
	bases map[string]bool
}

func findStagedReads(text string, d *dialect.Dialect) stagedReads {
	reads := stagedReads{found: true}
	if !strings.Contains(text, "dbt_") && !strings.Contains(text, "DBT_") {
		return reads
	}
	reads.bases = map[string]bool{}
	for c := newCursor(text, d); c.token != "" && !reads.alias; c.next() {
		if !c.atName() {
			continue
		}
		reads.alias = c.token.is("dbt_internal_source")
		name := c.token.name()
		if base, suffix := cutStaging(name[strings.LastIndexByte(name, '.')+1:]); suffix != "" {
			key := strings.ToLower(base)
			reads.bases[key] = reads.bases[key] || isCutToFit(base, suffix)
		}
	}
	return reads
}

// applyTo reports whether DML on the named table is dbt's own: it reads that table's staging relation, or uses the alias.
func (r stagedReads) applyTo(table string) bool {
	if r.alias || len(r.bases) == 0 {
		return r.alias
	}
	table = strings.ToLower(table)
	for size := 1; size < min(len(table), redshiftNameLimit); size++ {
		if r.bases[table[:size]] {
			return true
		}
	}
	_, staged := r.bases[table]
	return staged
}

// The longest names, in bytes.
const postgresNameLimit, redshiftNameLimit = 63, 127

// isStagingBase allows for dbt cutting a long name so that it and its suffix fit Postgres' or Redshift's limit.
func isStagingBase(base, suffix, table string) bool {
	if isCutToFit(base, suffix) && len(table) > len(base) {
		table = table[:len(base)]
	}
	return strings.EqualFold(base, table)
}

func isCutToFit(base, suffix string) bool {
	size := len(base) + len(suffix)
	return suffix != "" && (size == postgresNameLimit || size == redshiftNameLimit)
}
