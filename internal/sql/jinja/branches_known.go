package jinja

import (
	"slices"
	"strings"
)

// template is a model or a macro.
type template struct {
	source string
	tokens []Token
}

// stretch is a run of top-level tokens that renders alike in both branches, and what dbt compiled it to.
type stretch struct {
	end      int // the token after it
	compiled Span
}

// knownStretches finds them by their first token.
func knownStretches(t *template, a *Alignment, compiled Compiled, project Project) map[int]stretch {
	known := map[int]stretch{}
	if len(a.runs) == 0 {
		return known
	}
	branching := t.branchingTokens(project)
	for next := range len(a.runs) + 1 {
		g := a.gapBefore(next)
		if len(g.emitters) == 0 {
			continue
		}
		first, last := g.emitters[0], g.emitters[len(g.emitters)-1]
		s := stretch{end: max(last, t.tokens[last].Closer) + 1, compiled: a.between(g, len(compiled.SQL))}
		holdsInlined := compiled.Inlined.End > s.compiled.Start && compiled.Inlined.Start < s.compiled.End
		if !holdsInlined && !slices.Contains(branching[first:s.end], true) {
			known[first] = s
		}
	}
	return known
}

// between is the span of the output that a gap takes up, with the white space around it.
func (a *Alignment) between(g gap, length int) Span {
	span := Span{0, length}
	if g.start > 0 {
		span.Start = int(a.output.offsets[g.start-1]) + 1
	}
	if g.end < len(a.output.offsets) {
		span.End = int(a.output.offsets[g.end])
	}
	return span
}

// branchingTokens marks the tags that may depend on is_incremental(), directly or through a variable or a macro.
func (t *template) branchingTokens(project Project) []bool {
	names := map[string]bool{"is_incremental": true, "should_full_refresh": true, "FULL_REFRESH": true, "this": true}
	marked := make([]bool, len(t.tokens))
	for i, token := range t.tokens {
		marked[i] = slices.ContainsFunc(Calls(t.source, token), func(call Call) bool {
			macro, _ := project.Macro(splitName(call.Name))
			return macro.Branches
		})
	}
	for count := -1; count != len(names); {
		count = len(names)
		for i, token := range t.tokens {
			marked[i] = marked[i] || slices.ContainsFunc(Lex(t.source, token), func(l Lexeme) bool { return names[l.In(t.source)] })
		}
		for i, token := range t.tokens {
			if end := max(i, token.Closer) + 1; token.Depth == 0 && slices.Contains(marked[i:end], true) {
				for _, name := range t.assigned(i, end) {
					names[name] = true
				}
			}
		}
	}
	return marked
}

func splitName(dotted string) (pkg, name string) {
	if pkg, name, found := strings.Cut(dotted, "."); found {
		return pkg, name
	}
	return "", dotted
}

// assigned lists the names that some tokens may bind or change.
func (t *template) assigned(first, end int) []string {
	var names []string
	for _, token := range t.tokens[first:end] {
		words := Lex(t.source, token)
		if len(words) > 1 && (token.Keyword == "set" || token.Keyword == "macro") {
			names = append(names, words[1].In(t.source))
		}
		for _, call := range Calls(t.source, token) {
			switch receiver, method := splitName(call.Name); method {
			case "statement":
				names = append(names, "load_result")
			case "append", "extend", "update":
				names = append(names, receiver)
			}
		}
	}
	return names
}
