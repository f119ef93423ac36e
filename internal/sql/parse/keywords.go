package parse

import "slices"

// isReserved reports whether a word is never a bare name. The list is short, because each warehouse allows names
// that another reserves: all other keywords are known by what follows them.
func isReserved(word string) bool {
	switch word {
	case "and", "as", "between", "case", "distinct", "else", "except", "for", "from", "group", "having", "in",
		"intersect", "into", "is", "join", "like", "not", "null", "on", "or", "order", "select", "then", "union",
		"using", "when", "where", "with":
		return true
	}
	return false
}

// isNameAt reports whether the token n ahead can be a name.
func (p *parser) isNameAt(n int) bool {
	kind := p.peekKind(n)
	return kind == TokenQuoted || kind == TokenWord && !isReserved(p.peek(n))
}

// operandFollows reports whether the next token starts an operand, and could not continue an expression.
func (p *parser) operandFollows() bool {
	switch p.peek(1) {
	case "(", "case", "null":
		return true
	}
	return p.peekKind(1) == TokenNumber || p.peekKind(1) == TokenString || p.isNameAt(1)
}

// endsList reports whether the comma just read was a trailing one.
func (p *parser) endsList() bool {
	switch p.word {
	case "", ")", "]", "}", ";":
		return true
	}
	return p.atClause()
}

// atClause reports whether a clause of the query starts here.
func (p *parser) atClause() bool {
	switch p.word {
	case "from", "where", "group", "having", "order", "union", "intersect", "except":
		return true
	case "minus":
		return slices.Contains([]string{"select", "(", "all", "distinct"}, p.peek(1))
	case "limit", "offset":
		return p.operandFollows() && (!p.isNameAt(1) || p.peek(1) == "all" || p.peek(2) == "(")
	case "qualify":
		return p.operandFollows() || p.peek(1) == "not"
	case "window":
		return p.isNameAt(1) && p.peek(2) == "as"
	case "fetch":
		return p.peek(1) == "first" || p.peek(1) == "next" || p.peekKind(1) == TokenNumber
	case "start":
		return p.peek(1) == "with"
	case "connect", "distribute", "cluster", "sort":
		return p.peek(1) == "by"
	}
	return false
}

// continuesFrom reports whether the word after a source is a join or a modifier, and so not an alias.
func (p *parser) continuesFrom() bool {
	switch p.word {
	case "inner", "cross", "natural", "left", "right", "full", "outer", "lateral", "tablesample", "limit", "qualify":
		return true
	case "semi", "anti", "positional":
		return p.syntax.SemiJoins && p.peek(1) == "join"
	case "asof":
		return p.syntax.AsOfJoins
	case "pivot", "match_recognize", "match_condition":
		return p.peek(1) == "("
	case "unpivot":
		return p.peek(1) == "(" || p.peek(2) == "nulls"
	case "sample":
		return p.peek(1) == "(" || isSampleMethod(p.peek(1))
	}
	return p.atTimeTravel()
}

func isSampleMethod(word string) bool {
	switch word {
	case "bernoulli", "system", "row", "block", "reservoir", "system_rows", "system_time":
		return true
	}
	return false
}

// isBareCall reports whether a word calls a function without brackets.
func (p *parser) isBareCall(word string) bool {
	switch word {
	case "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
		"current_user", "session_user", "current_role", "current_schema", "current_catalog":
		return true
	}
	return slices.Contains(p.syntax.BareCalls, word)
}

func isIntervalUnit(word string) bool {
	if n := len(word) - 1; n > 0 && word[n] == 's' {
		word = word[:n]
	}
	switch word {
	case "year", "quarter", "month", "week", "day", "hour", "minute", "second",
		"millisecond", "microsecond", "nanosecond", "decade", "century", "centurie", "millennium", "millennia":
		return true
	}
	return false
}

// isLiteralType reports whether a word before a string makes a typed literal.
func isLiteralType(word string) bool {
	switch word {
	case "date", "time", "timetz", "datetime", "timestamp", "timestamptz", "timestamp_ntz", "timestamp_ltz",
		"timestamp_tz", "timestamp_s", "timestamp_ms", "timestamp_ns", "numeric", "bignumeric", "decimal", "bigdecimal",
		"int", "integer", "smallint", "bigint", "real", "float", "double", "bool", "boolean", "char", "varchar", "text",
		"json", "jsonb", "uuid", "inet", "cidr", "point", "bytea", "blob", "bit":
		return true
	}
	return false
}
