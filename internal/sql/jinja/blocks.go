package jinja

import "strings"

// pairBlocks fills in each token's Depth and Closer.
func pairBlocks(source string, tokens []Token) error {
	var open []int
	for i := range tokens {
		token := &tokens[i]
		token.Depth = len(open)
		if token.Kind != Statement {
			continue
		}
		if opensBlock(source, *token) {
			open = append(open, i)
			continue
		}
		ends := strings.HasPrefix(token.Keyword, "end")
		if !ends && token.Keyword != "else" && token.Keyword != "elif" {
			continue
		}
		if len(open) == 0 {
			return errorAt(token.Start, "{%% %s %%} belongs to no open block", token.Keyword)
		}
		opener := &tokens[open[len(open)-1]]
		if !belongsTo(token.Keyword, opener.Keyword) {
			return errorAt(token.Start, "found {%% %s %%} where {%% end%s %%} is needed", token.Keyword, opener.Keyword)
		}
		token.Depth--
		if ends {
			opener.Closer = i
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		opener := tokens[open[len(open)-1]]
		return errorAt(opener.Start, "{%% %s %%} has no {%% end%[1]s %%}", opener.Keyword)
	}
	return nil
}

func belongsTo(keyword, opener string) bool {
	switch keyword {
	case "elif":
		return opener == "if"
	case "else":
		return opener == "if" || opener == "for"
	}
	return strings.TrimPrefix(keyword, "end") == opener
}

func opensBlock(source string, token Token) bool {
	switch token.Keyword {
	case "if", "for", "macro", "call", "filter", "raw", "with", "block", "autoescape",
		"materialization", "snapshot", "docs", "test", "data_test":
		return true
	case "set":
		return !assigns(source, token)
	}
	return false
}

// assigns tells {% set x = 1 %} from the block forms {% set x %} and {% set x | indent(width=2) %}.
func assigns(source string, token Token) bool {
	for lexeme := range lexemes(source, token.Inner) {
		switch lexeme.In(source) {
		case "=":
			return true
		case "|":
			return false
		}
	}
	return false
}
