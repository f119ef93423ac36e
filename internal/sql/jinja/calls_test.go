package jinja

import (
	"fmt"
	"strings"
	"testing"
)

func firstToken(t *testing.T, source string) Token {
	t.Helper()
	token, err := readTag(source, 0)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestLex(t *testing.T) {
	source := `{{ größe.0.1>=1_0.5e-3**-x~'a\'b' }}`
	var got []string
	for _, lexeme := range Lex(source, firstToken(t, source)) {
		got = append(got, fmt.Sprintf("%c:%s", "nsdo"[lexeme.Class], lexeme.In(source)))
	}
	if want := `n:größe o:. d:0 o:. d:1 o:>= d:1_0.5e-3 o:** o:- n:x o:~ s:'a\'b'`; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func describeArguments(source string, arguments []Argument) string {
	var parts []string
	for _, argument := range arguments {
		value := argument.Value.In(source)
		if argument.IsDictionary {
			value = "dict" + describeArguments(source, argument.Entries)
		}
		if argument.Unpacked {
			value = "..." + value
		}
		parts = append(parts, argument.Name+"<"+value+">")
	}
	return fmt.Sprint(parts)
}

func TestCalls(t *testing.T) {
	for source, want := range map[string]string{
		"{{ a . b(1, c = [2, 3], d == 4, **e,) }}":   "a.b[<1> c<[2, 3]> <d == 4> <...e>]",
		"{{ f(g(','), h=i()) }}":                     "f[<g(',')> h<i()>] g[<','>] i[]",
		`{{ f({"a": {'b': x[1:2]}, 'c' ~ d: 2,}) }}`: "f[<dict[a<dict[b<x[1:2]>]> <2>]>]",
		"{{ f({'a': 1} if b else {}) }}":             "f[<{'a': 1} if b else {}>]",
		"{{ f().config(1) | join(',') }}":            "f[] .config[<1>]",
		"{% if (a) and not (b is not sameas(c)) %}":  "",
		"{% macro config(a=f()) %}":                  "f[]",
		"{% call(row) each(rows) %}":                 "each[<rows>]",
		"{{ 'config(a=1)' }}":                        "",
		"{# config(a=1) #}":                          "",
	} {
		var got []string
		for _, call := range Calls(source, firstToken(t, source)) {
			got = append(got, call.Name+describeArguments(source, call.Arguments))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("Calls(%s) = %s, want %s", source, got, want)
		}
	}
}
