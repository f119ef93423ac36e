package survivor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// source is a model's file, with plain line breaks, from which the SQL is to be moved.
type source struct {
	text      string
	tokens    []jinja.Token
	alignment *jinja.Alignment
	// configs are the tags that call config(), which stay with the view.
	configs  []jinja.Span
	settings []jinja.Argument
	// locals are the names that the file's own statements define.
	locals []string
}

func readSource(file, compiled string, inlined parse.Span) (*source, error) {
	s := &source{text: strings.ReplaceAll(strings.TrimPrefix(file, "\uFEFF"), "\r\n", "\n")}
	var err error
	if s.tokens, err = jinja.Scan(s.text); err != nil {
		return nil, fmt.Errorf("reading the model's Jinja: %w", err)
	}
	s.alignment = jinja.Align(s.text, s.tokens, compiled, jinja.Inlined(compiled, jinja.Span(inlined)))
	for _, call := range rewrite.ConfigCalls(s.text, s.tokens) {
		tag := s.tagsIn(call.Span)[0]
		if !call.Certain {
			return nil, errors.New("the model calls config() conditionally, so its settings cannot be shared with the added models")
		}
		s.configs, s.settings = append(s.configs, tag.Span), append(s.settings, call.Entries...)
	}
	for _, token := range s.tokens {
		if err := s.readTag(token); err != nil {
			return nil, err
		}
	}
	for _, tag := range s.configs {
		if !s.portable(tag) {
			return nil, errors.New("the model's config() uses one of the model's own variables, which would move with the SQL")
		}
	}
	return s, nil
}

func (s *source) readTag(token jinja.Token) error {
	if slices.Contains(s.configs, token.Span) {
		return nil
	}
	names := s.names(token)
	if slices.Contains(names, "this") || slices.Contains(names, "config") {
		return errors.New("the model's Jinja reads `this` or `config`, which would mean another model once the SQL has moved")
	}
	if slices.Contains([]string{"set", "for", "macro", "with"}, token.Keyword) {
		head, _, _ := strings.Cut(token.Inner.In(s.text), "=")
		head, _, _ = strings.Cut(head, " in ")
		s.locals = append(s.locals, strings.FieldsFunc(head, func(r rune) bool { return strings.ContainsRune(" \t\n,()", r) })[1:]...)
	}
	return nil
}

// names lists the variables and functions that a tag reads, leaving out attributes and keyword arguments.
func (s *source) names(token jinja.Token) (names []string) {
	lexemes := jinja.Lex(s.text, token)
	for i, lexeme := range lexemes {
		if lexeme.Class == jinja.Name && (i == 0 || lexemes[i-1].In(s.text) != ".") && (i+1 == len(lexemes) || lexemes[i+1].In(s.text) != "=") {
			names = append(names, lexeme.In(s.text))
		}
	}
	return names
}

func (s *source) tagsIn(span jinja.Span) []jinja.Token {
	return slices.DeleteFunc(slices.Clone(s.tokens), func(t jinja.Token) bool { return t.End <= span.Start || span.End <= t.Start })
}

// portable reports whether a span would render the same in another file.
func (s *source) portable(span jinja.Span) bool {
	return !slices.ContainsFunc(s.tagsIn(span), func(t jinja.Token) bool {
		return slices.ContainsFunc(s.names(t), func(name string) bool { return slices.Contains(s.locals, name) })
	})
}

// freeName returns a Jinja variable that the model does not use.
func (s *source) freeName(name string) string {
	for slices.Contains(s.locals, name) {
		name = "survivor_" + name
	}
	return name
}

var errGenerated = errors.New("the SQL that must change is written by a macro or a Jinja block")

// find returns the part of the file that renders a span of the compiled SQL.
func (s *source) find(compiled parse.Span) (jinja.Span, error) {
	span, ok := s.alignment.Source(jinja.Span(compiled))
	if !ok || slices.ContainsFunc(s.tagsIn(span), func(t jinja.Token) bool { return t.Kind == jinja.Statement }) {
		return span, errGenerated
	}
	return span, nil
}

// cut deletes what renders a span, and its line if nothing else is on it.
func (s *source) cut(compiled parse.Span) (rewrite.Edit, error) {
	span, err := s.find(compiled)
	if err != nil {
		return rewrite.Edit{}, err
	}
	before := strings.TrimRight(s.text[:span.Start], " \t")
	if strings.HasPrefix(s.text[span.End:], "\n") {
		span.Start = len(strings.TrimSuffix(before, "\n"))
	}
	return rewrite.Edit{Start: span.Start, End: span.End}, nil
}

// addItems appends to the select list that ends with last, in the same layout.
func (s *source) addItems(last parse.Span, items []string) (rewrite.Edit, error) {
	span, err := s.find(last)
	if err != nil {
		return rewrite.Edit{}, err
	}
	separator := ", "
	if indent := s.text[strings.LastIndexByte(s.text[:span.Start], '\n')+1 : span.Start]; strings.TrimSpace(indent) == "" {
		separator = ",\n" + indent
	}
	return rewrite.Edit{Start: span.End, End: span.End, Text: separator + strings.Join(items, separator)}, nil
}

// reading is the place where the model names its input.
type reading struct {
	// Span is a whole tag, or the argument of dbt_utils.deduplicate.
	jinja.Span
	call       string
	isArgument bool
}

func (s *source) reading(input *manifest.Node) (reading, error) {
	var found []reading
	for _, token := range s.tokens {
		calls := jinja.Calls(s.text, token)
		for _, call := range calls {
			isPassed := func(a jinja.Argument) bool { return a.Value == call.Span }
			switch {
			case !s.reads(call, input):
			case token.Kind == jinja.Expression && call.Span == token.Inner && token.Depth == 0:
				found = append(found, reading{Span: token.Span, call: call.In(s.text)})
			case calls[0].Name == "dbt_utils.deduplicate" && slices.ContainsFunc(calls[0].Arguments, isPassed):
				found = append(found, reading{Span: call.Span, call: call.In(s.text), isArgument: true})
			}
		}
	}
	if len(found) != 1 {
		return reading{}, fmt.Errorf("the model must name %s in exactly one ref() or source() tag, for a filter to go there", input.Name)
	}
	return found[0], nil
}

func (s *source) reads(call jinja.Call, input *manifest.Node) bool {
	return (call.Name == "ref" || call.Name == "source") && slices.ContainsFunc(call.Arguments, func(a jinja.Argument) bool {
		name, _ := jinja.StringValue(a.Value.In(s.text))
		return name == input.Name
	})
}

func (s *source) indentAt(offset int) string {
	line := s.text[strings.LastIndexByte(s.text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// sql returns the file without its config() calls, and with the edits made.
func (s *source) sql(edits []rewrite.Edit) (string, error) {
	deletions := mapped(s.configs, func(tag jinja.Span) rewrite.Edit { return rewrite.Edit{Start: tag.Start, End: tag.End} })
	text, err := s.edited(jinja.Span{End: len(s.text)}, slices.Concat(edits, deletions))
	return strings.TrimSpace(text), err
}

// edited returns a span of the file with the edits made.
func (s *source) edited(span jinja.Span, edits []rewrite.Edit) (string, error) {
	text, err := rewrite.Apply(s.text[:span.End], slices.Concat([]rewrite.Edit{{End: span.Start}}, edits))
	if err != nil {
		return "", errGenerated
	}
	return text, nil
}
