package jinja

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// describeTokens writes each token as its kind's letter, its depth, its trims, its content and its closer.
func describeTokens(source string, tokens []Token) string {
	trim := map[bool]string{true: "-"}
	var parts []string
	for _, token := range tokens {
		part := fmt.Sprintf("%c%d%s<%s>%s", "TESC"[token.Kind], token.Depth, trim[token.TrimsBefore], token.Inner.In(source), trim[token.TrimsAfter])
		if token.Closer > 0 {
			part += fmt.Sprint(token.Closer)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

var scanCases = []struct{ source, want string }{
	{"", ""},
	{"a { b }} %} #} {", "T0<a { b }} %} #} {>"},
	{"\uFEFFa\r\n{{\r\n x\r\n}}\xe9", "T0<\uFEFFa\r\n> E0<x> T0<\xe9>"},
	{`{{ '}}' ~ "\"}}" }}`, `E0<'}}' ~ "\"}}">`},
	{"{{ {'a': {'b': 1}}}}}", "E0<{'a': {'b': 1}}> T0<}>"},
	{"{% do f('%}', 5 % 2) %}", "S0<do f('%}', 5 % 2)>"},
	{"{{- a -}}{%+ do b +%}{#- c -#}{{+ d }}", "E0-<a>- S0<do b> C0-<c>- E0<d>"},
	{"{# it's {{ {# #}x{##}{#-#}", "C0<it's {{ {#> T0<x> C0<> C0-<>"},
	{"{% raw %}{{ ' {% endrawn %}{%- endraw -%}{%raw%}{%endraw%}", "S0<raw>2 T1<{{ ' {% endrawn %}> S0-<endraw>- S0<raw>4 S0<endraw>"},
	{"{% if(a) %}1{% elif b %}{% else %}2{% endif %}", "S0<if(a)>5 T1<1> S0<elif b> S0<else> T1<2> S0<endif>"},
	{"{% for a in b if c %}{% if a %}x{% endif %}{% else %}{% endfor %}", "S0<for a in b if c>5 S1<if a>3 T2<x> S1<endif> S0<else> S0<endfor>"},
	{"{% set a, b = c | d %}{% set e | indent(width=2) %}x{% endset %}", "S0<set a, b = c | d> S0<set e | indent(width=2)>3 T1<x> S0<endset>"},
	{"{% materialization m, default %}{% call f() %}{% endcall %}{% endmaterialization %}", "S0<materialization m, default>3 S1<call f()>2 S1<endcall> S0<endmaterialization>"},
}

func TestScan(t *testing.T) {
	for _, test := range scanCases {
		tokens, err := Scan(test.source)
		if got := describeTokens(test.source, tokens); err != nil || got != test.want {
			t.Errorf("Scan(%q) = %q, %v; want %q", test.source, got, err, test.want)
		}
	}
}

func TestScanErrors(t *testing.T) {
	for source, want := range map[string]Error{
		"a {{ b":                       {2, "{{ has no }}"},
		"{# a":                         {0, "{# has no #}"},
		"{{ 'a }}":                     {3, "a string has no closing '"},
		"{{ f(a }}":                    {4, "( has no )"},
		"{% if a }}":                   {8, "unexpected } in a tag"},
		"x{% raw %}":                   {1, "{% raw %} has no {% endraw %}"},
		"x{% if a %}":                  {1, "{% if %} has no {% endif %}"},
		"{% else %}":                   {0, "{% else %} belongs to no open block"},
		"{% if a %}{% endfor %}":       {10, "found {% endfor %} where {% endif %} is needed"},
		"{% for a in b %}{% elif c %}": {16, "found {% elif %} where {% endfor %} is needed"},
	} {
		_, err := Scan(source)
		if got, ok := errors.AsType[*Error](err); !ok || *got != want {
			t.Errorf("Scan(%q): got %v, want %v", source, err, &want)
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, test := range scanCases {
		f.Add(test.source)
	}
	f.Add(`{{ a.b(1.5e-3, c={'d\x41': [e], **f}, *g) | h(i) }}`)
	f.Fuzz(func(t *testing.T, source string) {
		checkTextStaysText(t, source)
		StringValue(source)
		tokens, err := Scan(source)
		if err != nil {
			if fault, ok := errors.AsType[*Error](err); !ok || fault.Offset >= len(source) {
				t.Fatalf("the error %v does not point into the source", err)
			}
			return
		}
		end := 0
		for i, token := range tokens {
			if token.Start != end || token.End <= end || !within(token.Inner, token.Span) {
				t.Fatalf("token %+v does not follow byte %d", token, end)
			}
			if token.Closer != 0 && (token.Closer <= i || tokens[token.Closer].Depth != token.Depth) {
				t.Fatalf("token %+v has the wrong closer", token)
			}
			for _, call := range Calls(source, token) {
				checkArguments(t, call.Arguments, token.Inner)
			}
			end = token.End
		}
		if end != len(source) {
			t.Fatalf("the tokens end at %d of %d", end, len(source))
		}
	})
}

func within(inner, outer Span) bool {
	return outer.Start <= inner.Start && inner.Start <= inner.End && inner.End <= outer.End
}

func checkArguments(t *testing.T, arguments []Argument, tag Span) {
	for _, argument := range arguments {
		if !within(argument.Span, tag) || !within(argument.Key, tag) || !within(argument.Value, tag) {
			t.Fatalf("argument %+v is outside its tag", argument)
		}
		checkArguments(t, argument.Entries, tag)
	}
}

func checkTextStaysText(t *testing.T, text string) {
	if got, ok := StringValue(Quote(text)); !ok || got != text {
		t.Fatalf("Quote(%q) reads back as %q", text, got)
	}
	if tokens, err := Scan("{# " + CommentSafe(text) + " #}"); err != nil || len(tokens) != 1 {
		t.Fatalf("CommentSafe(%q) leaves its comment", text)
	}
	source := Escape(text) + "{# #}"
	tokens, err := Scan(source)
	var rendered strings.Builder
	for _, token := range tokens {
		content := token.Inner.In(source)
		if token.Kind == Expression {
			content, _ = StringValue(content)
		}
		rendered.WriteString(content)
	}
	if err != nil || rendered.String() != text {
		t.Fatalf("Escape(%q) renders as %q, %v", text, rendered.String(), err)
	}
}

func BenchmarkScan(b *testing.B) {
	source := strings.Repeat("select order_id, amount\nfrom {{ ref('orders') }}\n{% if var('recent') %}where day > 3{% endif %}\n", 50)
	b.SetBytes(int64(len(source)))
	for b.Loop() {
		if _, err := Scan(source); err != nil {
			b.Fatal(err)
		}
	}
}
