package manifest

import "strings"

// A scanner finds where JSON values begin and end, without recursion and
// without allocating. It exists because gjson's iterators unescape every string
// they pass, wanted or not, and rescan a value at each level of nesting.
//
// It does not validate: on broken text it returns nonsense, but it returns.
type scanner struct {
	text string
	pos  int
	// deepest is the deepest nesting inside any one value that next has passed.
	deepest int
}

// peek skips space and separators, and returns the byte after them or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

// enter steps into the next value if it opens with the given bracket.
func (s *scanner) enter(bracket byte) bool {
	if s.peek() != bracket {
		return false
	}
	s.pos++
	return true
}

// more reports whether the object or array last entered has more in it, and
// steps out of it if not.
func (s *scanner) more() bool {
	c := s.peek()
	if c == '}' || c == ']' {
		s.pos++
		return false
	}
	return c != 0
}

// next returns the next key or value whole.
func (s *scanner) next() value {
	c := s.peek()
	start := s.pos
	switch c {
	case 0:
	case '"':
		s.pos = stringEnd(s.text, start)
	case '{', '[':
		s.skipNested()
	default:
		for s.pos++; s.pos < len(s.text) && !endsLiteral(s.text[s.pos]); {
			s.pos++
		}
	}
	return value(s.text[start:s.pos])
}

func endsLiteral(c byte) bool {
	return c <= ' ' || c == ',' || c == '}' || c == ']'
}

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

func (s *scanner) skipNested() {
	text, i, depth := s.text, s.pos, 0
	for i < len(text) {
		c := text[i]
		switch {
		case !structural[c]:
			i++
		case c == '"':
			i = stringEnd(text, i)
		case c == '{' || c == '[':
			i++
			depth++
			s.deepest = max(s.deepest, depth)
		default:
			i++
			if depth--; depth == 0 {
				s.pos = i
				return
			}
		}
	}
	s.pos = i
}

// stringEnd returns the offset after the string that opens at text[open].
func stringEnd(text string, open int) int {
	for i := open + 1; ; i++ {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		i += n
		escapes := 0
		for text[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i + 1
		}
	}
}
