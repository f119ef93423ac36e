package jinja

import "testing"

func TestStringValue(t *testing.T) {
	for literal, want := range map[string]string{
		`''`:                         "",
		`"it's"`:                     "it's",
		`'\'\\\n\d+'`:                "'\\\n\\d+",
		`'\x41\u00e9\U0001F600\101'`: "Aé😀A",
		"'a\r\nb\\\r\nc'":            "a\nbc",
	} {
		if got, ok := StringValue(literal); !ok || got != want {
			t.Errorf("StringValue(%s) = %q, %v; want %q", literal, got, ok, want)
		}
	}
	for _, literal := range []string{"", "a", "'a", `'a\'`, "'a' ~ 'b'", `'\x4'`, `'\N{DASH}'`} {
		if got, ok := StringValue(literal); ok {
			t.Errorf("StringValue(%s) = %q, want no value", literal, got)
		}
	}
}

func TestWritingText(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{Quote("id"), `'id'`},
		{Quote("it's"), `"it's"`},
		{Quote("'\"\\\r\n}}é"), `'\'"\\\u000d\n}}é'`},
		{Escape("{a} }}"), "{a} }}"},
		{Escape("{{ a {% {# {"), "{{ '{' }}{ a {{ '{' }}% {{ '{' }}# {{ '{' }}"},
		{CommentSafe("a {#} {{{ b }} {% c %}"), "a { # } { { { b } } { % c % }"},
	} {
		if test.got != test.want {
			t.Errorf("got %s, want %s", test.got, test.want)
		}
	}
}
