package rewrite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// Setting is one key of a model's config() call.
type Setting struct {
	Name string
	// Value is Jinja source, such as 'merge', ['a', 'b'] or none.
	Value string
}

type configOptions struct {
	// macrosMayConfigure says that a macro which the model calls may itself call config(), so only a last call is sure to win.
	macrosMayConfigure bool
}

// configEdits returns the edits that give the model these settings. For each key, dbt keeps the last call evaluated.
//
// headerEnd is where a preamble can go: outside every block, before any SQL, and after the line of the leading config
// call. With no such call it is the top of the file, where a new call goes too, so list these edits before the preamble.
func configEdits(source string, tokens []jinja.Token, settings []Setting, options configOptions) (edits []Edit, headerEnd int, err error) {
	calls := ConfigCalls(source, tokens)
	headerEnd = findHeaderEnd(source, tokens, calls)
	if len(settings) == 0 {
		return nil, headerEnd, nil
	}
	if settings, err = requoteSettings(settings, preferredQuote(source, tokens, calls)); err != nil {
		return nil, 0, err
	}

	home, found := homeCall(calls, settings)
	if !found || options.macrosMayConfigure {
		if reassignsConfig(source, tokens) {
			return nil, 0, errors.New("the model has a variable named config, which hides dbt's config(); rename the variable")
		}
		// The keys above are updated too, so that the top of the file does not contradict its end.
		edits, _ = replaceSettings(source, calls, settings)
		return append(edits, closingCall(source, settings)), headerEnd, nil
	}

	edits, missing := replaceSettings(source, calls, settings)
	if home == newCallAtTop {
		top := contentStart(source)
		return append(edits, Edit{top, top, newConfigCall(missing) + "\n"}), top, nil
	}
	if len(missing) > 0 {
		edits = append(edits, calls[home].add(source, missing))
	}
	return edits, headerEnd, nil
}

// newCallAtTop stands for the index of a call that is yet to be written, before all others.
const newCallAtTop = -1

// homeCall picks the call that takes new keys: by preference the one that sets materialized, and in any case
// one that no call with an unknown effect on the settings comes after.
func homeCall(calls []ConfigCall, settings []Setting) (index int, found bool) {
	index, found = newCallAtTop, true
	for i, call := range calls {
		_, materializes := call.Entry("materialized")
		switch {
		case call.editable():
			if materializes || !found || index == newCallAtTop {
				index, found = i, true
			}
		case slices.ContainsFunc(settings, call.maySet):
			if call.deferred {
				return 0, false
			}
			found = false
		}
	}
	return index, found
}

// replaceSettings updates each setting where it is last set, and returns those for which that place is not certain.
func replaceSettings(source string, calls []ConfigCall, settings []Setting) (edits []Edit, missing []Setting) {
	for _, setting := range settings {
		value, found := lastValue(calls, setting)
		if !found {
			missing = append(missing, setting)
		} else if value.In(source) != setting.Value {
			edits = append(edits, Edit{value.Start, value.End, setting.Value})
		}
	}
	return edits, missing
}

func lastValue(calls []ConfigCall, setting Setting) (jinja.Span, bool) {
	for _, call := range slices.Backward(calls) {
		// A keyword cannot be repeated, but a dictionary's computed key may repeat a written one.
		if entry, ok := call.Entry(setting.Name); ok && call.Certain && (!call.opaque || !call.isDictionary) {
			return entry.Value, true
		}
		if call.maySet(setting) {
			break
		}
	}
	return jinja.Span{}, false
}

// closingCall adds a call on a line of its own after everything else.
func closingCall(source string, settings []Setting) Edit {
	return closingLines(source, newConfigCall(settings))
}

// closingLines adds lines after everything else, and keeps a missing final newline missing.
func closingLines(source, lines string) Edit {
	text := "\n" + strings.TrimSuffix(lines, "\n")
	if strings.HasSuffix(source, "\n") {
		text += "\n"
	} else {
		text = "\n" + text
	}
	return Edit{len(source), len(source), text}
}

func newConfigCall(settings []Setting) string {
	const longestLine = 100
	arguments := make([]string, len(settings))
	for i, setting := range settings {
		arguments[i] = setting.Name + "=" + setting.Value
	}
	if line := "{{ config(" + strings.Join(arguments, ", ") + ") }}"; len(line) <= longestLine {
		return line
	}
	return "{{\n    config(\n        " + strings.Join(arguments, ",\n        ") + "\n    )\n}}"
}

func reassignsConfig(source string, tokens []jinja.Token) bool {
	return slices.ContainsFunc(tokens, func(token jinja.Token) bool {
		if token.Keyword != "set" {
			return false
		}
		words := jinja.Lex(source, token)
		return len(words) > 1 && words[1].In(source) == "config"
	})
}

// preferredQuote is the quote around materialized's value, or else around the file's first Jinja string.
func preferredQuote(source string, tokens []jinja.Token, calls []ConfigCall) string {
	for _, call := range slices.Backward(calls) {
		entry, _ := call.Entry("materialized")
		if _, ok := jinja.StringValue(entry.Value.In(source)); ok {
			return entry.Value.In(source)[:1]
		}
	}
	for _, token := range tokens {
		for _, lexeme := range jinja.Lex(source, token) {
			if lexeme.Class == jinja.String {
				return lexeme.In(source)[:1]
			}
		}
	}
	return "'"
}

// requoteSettings puts quote around each string that holds no quote or backslash itself.
func requoteSettings(settings []Setting, quote string) ([]Setting, error) {
	requoted := make([]Setting, len(settings))
	for i, setting := range settings {
		tag := "{{ " + setting.Value + " }}"
		tokens, err := jinja.Scan(tag)
		if err != nil || len(tokens) != 1 || tokens[0].Inner.In(tag) == "" {
			return nil, fmt.Errorf("the value of %s is not a Jinja expression: %q", setting.Name, setting.Value)
		}
		value := []byte(tag)
		for _, lexeme := range jinja.Lex(tag, tokens[0]) {
			if lexeme.Class == jinja.String && !strings.ContainsAny(tag[lexeme.Start+1:lexeme.End-1], `'"\`) {
				value[lexeme.Start], value[lexeme.End-1] = quote[0], quote[0]
			}
		}
		requoted[i] = Setting{setting.Name, tokens[0].Inner.In(string(value))}
	}
	return requoted, nil
}
