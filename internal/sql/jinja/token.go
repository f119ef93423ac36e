// Package jinja finds the tags in a dbt model's source, with byte spans, so that edits leave every other byte alone.
package jinja

// Span is a half-open range of bytes.
type Span struct{ Start, End int }

// Kind says what a token is.
type Kind uint8

// The token kinds.
const (
	// Text is output as written. The body of a raw block is Text, between two Statement tokens.
	Text Kind = iota
	// Expression is {{ ... }}.
	Expression
	// Statement is {% ... %}.
	Statement
	// Comment is {# ... #}.
	Comment
)

// Token is a run of text or one tag. A source's tokens cover it with no gap or overlap.
type Token struct {
	Span
	Kind Kind
	// Inner is a tag's content, without delimiters, whitespace control or outer space. For Text it equals Span.
	Inner Span
	// Keyword is a statement's first word: if, endfor, set.
	Keyword string
	// TrimsBefore and TrimsAfter are true when the tag's {%- or -%} removes the white space on that side.
	TrimsBefore, TrimsAfter bool
	// Depth counts the blocks around the token. A block's own tags (if, elif, else, endif) have the depth outside it.
	Depth int
	// Closer is the index of the token that ends the block which this statement opens, and 0 for every other token.
	Closer int
}
