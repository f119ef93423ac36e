package jinja

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Class says what a lexeme is.
type Class uint8

// The lexeme classes.
const (
	// Name is an identifier or a word of the language: ref, if, none.
	Name Class = iota
	// String is a literal with its quotes.
	String
	// Number is an integer or a float, without a sign.
	Number
	// Operator is anything else, brackets and commas included.
	Operator
)

// Lexeme is one word, literal or operator inside a tag.
type Lexeme struct {
	Span
	Class Class
}

// Lex splits the inside of an expression or a statement. Text and comments have no lexemes.
func Lex(source string, token Token) []Lexeme {
	if token.Kind != Expression && token.Kind != Statement {
		return nil
	}
	return slices.Collect(lexemes(source, token.Inner))
}

func lexemes(source string, span Span) iter.Seq[Lexeme] {
	return func(yield func(Lexeme) bool) {
		text := source[:span.End]
		for i := span.Start; i < len(text); {
			if r, size := utf8.DecodeRuneInString(text[i:]); unicode.IsSpace(r) {
				i += size
				continue
			}
			class, end := readLexeme(text, i)
			if !yield(Lexeme{Span{i, end}, class}) {
				return
			}
			i = end
		}
	}
}

func readLexeme(text string, start int) (Class, int) {
	c := text[start]
	if c == '\'' || c == '"' {
		if end := stringEnd(text, start); end >= 0 {
			return String, end
		}
	}
	if isDigit(c) {
		return Number, numberEnd(text, start)
	}
	if end := nameEnd(text, start); end > start {
		return Name, end
	}
	switch text[start:min(start+2, len(text))] {
	case "**", "//", "==", "!=", "<=", ">=":
		return Operator, start + 2
	}
	return Operator, start + 1
}

// stringEnd returns the offset after the literal whose opening quote is at start, or -1 when it never closes.
func stringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[start]:
			return i + 1
		}
	}
	return -1
}

func nameEnd(text string, start int) int {
	for i, r := range text[start:] {
		if r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
			return start + i
		}
	}
	return len(text)
}

func numberEnd(text string, start int) int {
	end := nameEnd(text, start)
	// In rows.0.1 the digits are indexes, not a fraction.
	if isIndex := strings.HasSuffix(text[:start], "."); !isIndex && digitFollows(text[end:], ".") {
		end = nameEnd(text, end+1)
	}
	if last := text[end-1]; (last == 'e' || last == 'E') && digitFollows(text[end:], "+-") {
		end = nameEnd(text, end+1)
	}
	return end
}

// digitFollows reports whether text starts with one of signs and then a digit.
func digitFollows(text, signs string) bool {
	return len(text) > 1 && strings.IndexByte(signs, text[0]) >= 0 && isDigit(text[1])
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
