package parse

import "github.com/incrementalize/incrementalize/internal/sql/dialect"

// Scanner gives tokens one at a time, for a reader that needs only the start of each statement. It takes any text: a
// quote or a comment that is cut short runs to the end, and a stray character is a symbol.
type Scanner struct {
	lexer
	offset int
}

// NewScanner starts before the first token of some SQL.
func NewScanner(sql string, d *dialect.Dialect) Scanner {
	return Scanner{lexer: lexer{sql: sql, dialect: d, syntax: &d.Syntax}}
}

// Next returns the next token. At the end its text is empty.
func (s *Scanner) Next() Token {
	for s.offset < len(s.sql) {
		if t := s.NextOrComment(); t.Kind != TokenComment {
			return t
		}
	}
	return Token{Span: Span{s.offset, s.offset}}
}

// NextOrComment is Next, but does not pass over comments.
func (s *Scanner) NextOrComment() Token {
	for {
		start := s.skip(s.offset, classSpace)
		if s.offset = start; start == len(s.sql) {
			return Token{Span: Span{start, start}}
		}
		kind, end := TokenSymbol, start+1
		switch c := s.sql[start]; {
		case classes[c] == classLetter:
			kind, end = s.word(start)
		case c == '`': // also where the dialect is not known to have them
			kind, end = TokenQuoted, s.quoted(start, nameStyle(s.dialect))
		case classes[c] != classPunctuation && !isStray(c):
			kind, end = s.other(start)
		}
		if s.offset = min(end, len(s.sql)); kind != tokenEnd {
			return Token{Span: Span{start, s.offset}, Kind: kind, Text: s.sql[start:s.offset]}
		}
	}
}

// Rest is the text that has not been scanned.
func (s *Scanner) Rest() string { return s.sql[s.offset:] }

// Name extends the token that was just scanned over any letters, digits and inner hyphens that touch it, as in
// my-project or 2024_events.
func (s *Scanner) Name(t Token) string {
	s.offset = s.wordEnd(s.offset)
	for s.at(s.offset) == '-' && s.wordEnd(s.offset+1) > s.offset+1 {
		s.offset = s.wordEnd(s.offset + 1)
	}
	return s.sql[t.Start:s.offset]
}
