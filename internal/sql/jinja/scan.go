package jinja

import (
	"fmt"
	"strings"
	"unicode"
)

// Error reports source that Jinja would refuse.
type Error struct {
	// Offset is the byte at which the faulty tag, string or bracket starts.
	Offset  int
	Message string
}

// Error gives the message and the offset.
func (e *Error) Error() string { return fmt.Sprintf("%s (at byte %d)", e.Message, e.Offset) }

func errorAt(offset int, format string, args ...any) error {
	return &Error{Offset: offset, Message: fmt.Sprintf(format, args...)}
}

// In returns the part of source that the span covers.
func (s Span) In(source string) string { return source[s.Start:s.End] }

// Scan splits source into text and tags, and pairs the tags that open and close blocks. Its error is an *Error.
func Scan(source string) ([]Token, error) {
	s := scanner{source: source, tokens: make([]Token, 0, 16)}
	for s.offset < len(source) {
		start := nextTag(source, s.offset)
		s.textUntil(start)
		if start == len(source) {
			break
		}
		if err := s.tag(); err != nil {
			return nil, err
		}
	}
	if err := pairBlocks(source, s.tokens); err != nil {
		return nil, err
	}
	return s.tokens, nil
}

type scanner struct {
	source string
	offset int
	tokens []Token
}

// nextTag finds the first {{, {% or {# at or after from, and returns len(source) when there is none.
func nextTag(source string, from int) int {
	for {
		brace := strings.IndexByte(source[from:], '{')
		from += brace + 1
		if brace < 0 || from == len(source) {
			return len(source)
		}
		if c := source[from]; c == '{' || c == '%' || c == '#' {
			return from - 1
		}
	}
}

func (s *scanner) add(token Token) {
	s.tokens = append(s.tokens, token)
	s.offset = token.End
}

func (s *scanner) textUntil(end int) {
	if span := (Span{s.offset, end}); end > s.offset {
		s.add(Token{Span: span, Kind: Text, Inner: span})
	}
}

func (s *scanner) tag() error {
	token, err := readTag(s.source, s.offset)
	if err != nil {
		return err
	}
	s.add(token)
	if token.Keyword != "raw" {
		return nil
	}
	end := findEndRaw(s.source, s.offset)
	if end < 0 {
		return errorAt(token.Start, "{%% raw %%} has no {%% endraw %%}")
	}
	s.textUntil(end)
	return nil
}

// findEndRaw returns the start of the first endraw tag at or after from, or -1.
func findEndRaw(source string, from int) int {
	for {
		found := strings.Index(source[from:], "{%")
		if found < 0 {
			return -1
		}
		from += found + 2
		rest, ok := strings.CutPrefix(strings.TrimLeftFunc(skipControl(source[from:]), unicode.IsSpace), "endraw")
		if ok && strings.HasPrefix(skipControl(strings.TrimLeftFunc(rest, unicode.IsSpace)), "%}") {
			return from - 2
		}
	}
}

// skipControl drops a leading whitespace control sign.
func skipControl(text string) string {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func readTag(source string, start int) (Token, error) {
	kind, closer := Expression, "}}"
	switch source[start+1] {
	case '%':
		kind, closer = Statement, "%}"
	case '#':
		kind, closer = Comment, "#}"
	}
	from := len(source) - len(skipControl(source[start+2:]))
	to := -1
	if kind != Comment {
		var err error
		if to, err = findCloser(source, from, closer); err != nil {
			return Token{}, err
		}
	} else if found := strings.Index(source[from:], closer); found >= 0 {
		to = from + found
	}
	if to < 0 {
		return Token{}, errorAt(start, "%s has no %s", source[start:start+2], closer)
	}

	token := Token{Span: Span{start, to + 2}, Kind: kind, TrimsBefore: source[start+2] == '-'}
	if sign := source[to-1]; to > from && (sign == '-' || sign == '+' && kind != Expression) {
		token.TrimsAfter = sign == '-'
		to--
	}
	token.Inner = trimSpace(source, Span{from, to})
	if kind == Statement {
		inner := token.Inner.In(source)
		token.Keyword = inner[:nameEnd(inner, 0)]
	}
	return token, nil
}

// findCloser finds the first closer that is outside strings and brackets, and returns -1 when there is none.
func findCloser(source string, from int, closer string) (int, error) {
	open := make([]int, 0, 16)
	for i := from; i < len(source); i++ {
		c := source[i]
		if c == closer[0] && len(open) == 0 && strings.HasPrefix(source[i:], closer) {
			return i, nil
		}
		switch c {
		case '\'', '"':
			end := stringEnd(source, i)
			if end < 0 {
				return 0, errorAt(i, "a string has no closing %c", c)
			}
			i = end - 1
		case '(', '[', '{':
			open = append(open, i)
		case ')', ']', '}':
			if len(open) == 0 {
				return 0, errorAt(i, "unexpected %c in a tag", c)
			}
			last := open[len(open)-1]
			if want := closingBracket(source[last]); c != want {
				return 0, errorAt(last, "%c has no %c", source[last], want)
			}
			open = open[:len(open)-1]
		}
	}
	return -1, nil
}

func closingBracket(opening byte) byte { return ")]}"[strings.IndexByte("([{", opening)] }

func trimSpace(source string, span Span) Span {
	rest := strings.TrimLeftFunc(span.In(source), unicode.IsSpace)
	start := span.End - len(rest)
	return Span{start, start + len(strings.TrimRightFunc(rest, unicode.IsSpace))}
}
