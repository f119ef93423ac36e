package telemetry

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// lexer splits SQL finely enough to find what it writes. It takes text that is cut short.
type lexer struct {
	rest      string
	token     token
	backslash bool // escapes the next character of a string
}

// token is a word, a quoted name with its quotes, a string, or one character. It is empty at the end.
type token string

func (t token) is(keyword string) bool {
	return len(t) == len(keyword) && t[0]|0x20 == keyword[0]|0x20 && strings.EqualFold(string(t), keyword)
}

func (t token) quoted() bool {
	return len(t) > 2 && (t[0] == '"' || t[0] == '`') && t[len(t)-1] == t[0]
}

func (t token) isName() bool { return t.quoted() || t != "" && isWordByte(t[0]) }

// name returns the token without its quotes.
func (t token) name() string {
	if !t.quoted() {
		return string(t)
	}
	if t[0] == '`' {
		return strings.ReplaceAll(string(t[1:len(t)-1]), "``", "`")
	}
	return strings.ReplaceAll(string(t[1:len(t)-1]), `""`, `"`)
}

func isWordByte(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '$' || c >= utf8.RuneSelf
}

func (l *lexer) next() {
	text := trimSpace(l.rest)
	for size := commentSize(text); size > 0; size = commentSize(text) {
		text = trimSpace(text[size:])
	}
	size := l.tokenSize(text)
	l.token, l.rest = token(text[:size]), text[size:]
}

// accept consumes the current token if it is one of the keywords.
func (l *lexer) accept(keywords ...string) bool {
	found := slices.ContainsFunc(keywords, l.token.is)
	if found {
		l.next()
	}
	return found
}

func (l *lexer) tokenSize(text string) int {
	switch {
	case text == "":
		return 0
	case text[0] == '\'' || text[0] == '"' || text[0] == '`':
		return quotedSize(text, l.backslash && text[0] == '\'')
	case !isWordByte(text[0]):
		return 1
	case text[0] == '$':
		if tag := strings.IndexByte(text[1:], '$') + 2; tag > 1 && wordSize(text) >= tag {
			return sizeThrough(text, tag, text[:tag])
		}
	}
	return wordSize(text)
}

func wordSize(text string) int {
	for i, c := range text {
		if c < utf8.RuneSelf && !isWordByte(byte(c)) || c >= utf8.RuneSelf && unicode.IsSpace(c) {
			return i
		}
	}
	return len(text)
}

func quotedSize(text string, backslash bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case backslash && text[i] == '\\', text[i] == text[0] && i+1 < len(text) && text[i+1] == text[0]:
			i++
		case text[i] == text[0]:
			return i + 1
		}
	}
	return len(text)
}

// commentSize returns the length of the comment that text starts with, or 0.
func commentSize(text string) int {
	switch {
	case strings.HasPrefix(text, "/*"):
		return sizeThrough(text, 2, "*/")
	case strings.HasPrefix(text, "--"), strings.HasPrefix(text, "//"), strings.HasPrefix(text, "# "):
		return sizeThrough(text, 2, "\n")
	}
	return 0
}

func sizeThrough(text string, from int, closer string) int {
	if i := strings.Index(text[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(text)
}

func trimSpace(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	if text != "" && text[0] >= utf8.RuneSelf {
		return strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	return text
}
