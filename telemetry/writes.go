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
)

// write is one change that a statement's text makes.
type write struct {
	verb      verb
	temporary bool
	path      [3]token // as written; the last is the table
}

// relation spells the written name as it is stored.
func (w *write) relation(d *dialect.Dialect) warehouse.Relation {
	stored := func(t token) string { return d.Stored(t.name(), t.quoted()) }
	return warehouse.Relation{Database: stored(w.path[0]), Schema: stored(w.path[1]), Name: stored(w.path[2])}
}

// appendWrites appends the writes of each statement in text.
func appendWrites(writes []write, text string, backslash bool) []write {
	l := lexer{rest: text, backslash: backslash}
	for l.next(); l.token != ""; l.next() {
		for l.accept("begin", "then") { // of a script's block
		}
		switch {
		case l.accept("create"):
			w, definesCode := l.create()
			if definesCode {
				return writes
			}
			writes = appendNamed(writes, w)
		case l.token.is("with"):
			writes = l.with(writes)
		default:
			writes = l.change(writes)
		}
		if !l.skipStatement() {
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
func (l *lexer) skipStatement() bool {
	if l.token != ";" {
		if end := strings.IndexByte(l.rest, ';'); end < 0 || trimSpace(l.rest[end+1:]) == "" {
			return false
		}
	}
	for l.token != ";" && l.token != "" {
		l.next()
	}
	return l.token != ""
}

// create reads what follows CREATE. definesCode is true when the statements that follow are stored, not run.
func (l *lexer) create() (w write, definesCode bool) {
	for {
		if l.accept("temp", "temporary", "volatile") {
			w.temporary = true
		} else if !l.accept("or", "replace", "transient", "local", "global", "unlogged", "secure", "iceberg", "hybrid") {
			break
		}
	}
	switch {
	case l.accept("view"):
		w.verb = verbView
	case l.accept("table"):
	default:
		return write{}, l.accept("procedure", "task", "rule", "trigger")
	}
	if l.accept("if") {
		l.accept("not")
		l.accept("exists")
	}
	w.temporary = l.accept("#") || w.temporary
	if w.path = l.path(); w.verb != verbView {
		w.verb = l.tableSource()
	}
	return w, false
}

// tableSource looks past a new table's columns and options for where its rows come from.
func (l *lexer) tableSource() verb {
	if l.accept("clone", "shallow", "deep", "copy") && !l.token.is("grants") {
		return verbNone
	}
	for depth := 0; l.token != ";" && l.token != ""; l.next() {
		switch {
		case l.token == "(":
			depth++
		case l.token == ")":
			depth--
		case depth == 0 && l.token.is("as"):
			return verbCreate
		}
	}
	return verbDefine
}

// with reads common table expressions, which may write, and the statement that they lead to.
func (l *lexer) with(writes []write) []write {
	for depth := 0; l.token != ";" && l.token != ""; {
		previous := l.token
		l.next()
		switch previous {
		case "(":
			if depth++; depth == 1 {
				writes = l.change(writes)
			}
		case ")":
			if depth--; depth == 0 && l.token != "," && !l.token.is("as") {
				return l.change(writes)
			}
		}
	}
	return writes
}

// change reads the start of a DML statement, if the lexer is at one.
func (l *lexer) change(writes []write) []write {
	var w write
	overwrites := false
	switch {
	case l.accept("insert"):
		w.verb, overwrites = verbInsert, l.accept("overwrite")
	case l.accept("merge"):
		w.verb = verbMerge
		for l.accept("with", "schema", "evolution") {
		}
	case l.accept("update"):
		w.verb = verbUpdate
	case l.accept("delete", "truncate"):
		w.verb = verbDelete
	case l.accept("copy"):
		return l.copy(writes)
	default:
		return writes
	}
	for l.accept("into", "from", "table", "if", "exists", "only") {
	}
	if w.path = l.path(); overwrites {
		writes = appendNamed(writes, write{verb: verbDelete, path: w.path})
	}
	writes = appendNamed(writes, w)
	for w.verb == verbDelete && l.accept(",") {
		w.path = l.path()
		writes = appendNamed(writes, w)
	}
	return writes
}

// copy reads a COPY, which inserts unless it copies the table to a file.
func (l *lexer) copy(writes []write) []write {
	l.accept("into")
	w := write{verb: verbInsert, path: l.path()}
	if w.path[2] == "" {
		return writes
	}
	for l.token != "" && l.token != ";" && !l.token.is("to") {
		if l.accept("from") {
			return append(writes, w)
		}
		l.next()
	}
	return writes
}

// path reads a dotted name.
func (l *lexer) path() (path [3]token) {
	push := func(part token) { path = [3]token{path[1], path[2], part} }
	for l.token.isName() {
		part := l.token
		if size := hyphenatedSize(l.rest); size > 0 && !part.quoted() { // a BigQuery project needs no quotes
			part, l.rest = part+token(l.rest[:size]), l.rest[size:]
		}
		if part[0] == '`' && strings.Contains(string(part), ".") { // BigQuery may quote the whole path at once
			for name := range strings.SplitSeq(part.name(), ".") {
				push(token("`" + name + "`"))
			}
		} else {
			push(part)
		}
		if l.next(); !l.accept(".") {
			return path
		}
		if l.accept(".") { // Snowflake's database..table
			push("public")
		}
	}
	return [3]token{}
}

func hyphenatedSize(text string) (size int) {
	for size+1 < len(text) && text[size] == '-' && isWordByte(text[size+1]) {
		size += 1 + wordSize(text[size+1:])
	}
	return size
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

func findStagedReads(text string, backslash bool) stagedReads {
	reads := stagedReads{found: true}
	if !strings.Contains(text, "dbt_") && !strings.Contains(text, "DBT_") {
		return reads
	}
	reads.bases = map[string]bool{}
	l := lexer{rest: text, backslash: backslash}
	for l.next(); l.token != "" && !reads.alias; l.next() {
		if !l.token.isName() {
			continue
		}
		reads.alias = l.token.is("dbt_internal_source")
		name := l.token.name()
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
