package secret

import (
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestHideFindsEverySpelling(t *testing.T) {
	const odd = `a b/c+"it's"_<é>\x`
	var s Set
	s.Add("", " ", "pass", odd, "long-token", "token-extended\n", "-----BEGIN-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\n-----END-----", "\xff!")
	for text, want := range map[string]string{
		"password pass, pass_scratch":                          "password *****, *****_scratch",
		"xLONG-TOKEN-extended.":                                "x*****.",
		"a line MIIEvQIBADANBgkqhkiG9w0BAQEF":                  "a line *****",
		url.QueryEscape(odd) + ":" + url.PathEscape(odd):       "*****:*****",
		html.EscapeString(odd) + strconv.Quote(odd):            `*****"*****"`,
		strings.NewReplacer("'", "''", "_", `\_`).Replace(odd): "*****",
		"a long token": "a long token",
	} {
		if got := s.Hide(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestWithoutValuesCutsWhatMayQuoteARow(t *testing.T) {
	for message, kept := range map[string]string{
		"probing t: Conversion Error: Could not convert string 'jane' to INT32\n\nLINE 1: select":     "probing t: Conversion Error: ",
		"Out of Range Error: Overflow in multiplication of INT32 (4111 * 4111)!":                      "Out of Range Error: ",
		"Invalid Input Error: Malformed JSON at byte 0. Input: Catalog Error: jane":                   "Invalid Input Error: ",
		`ERROR: invalid input syntax for type integer: "jane (SQLSTATE 42P01)" (SQLSTATE 22P02)`:      "(SQLSTATE 22P02)",
		"(SQLSTATE HY000): jane is not a number":                                                      "HY000",
		"100038 (22018): Numeric value 'jane' is not recognized":                                      "100038 (22018): ",
		"googleapi: Error 400: Bad int64 value: jane not found, invalidQuery":                         "googleapi: Error 400: ",
		"[CAST_INVALID_INPUT] The value 'jane' of the type \"STRING\" cannot be cast SQLSTATE: 22018": "[CAST_INVALID_INPUT] ",
		"Database Error in model m (models/m.sql)\n  invalid input syntax for type integer: \"jane\"": "Database Error in model m",
		"Runtime Error in model m (models/m.sql)\n  Conversion Error: Could not convert 'jane'":       "Conversion Error: ",
		"Binder Error: Referenced column \"x\" not found\n\nLINE 1: select md5('jane'), x\n      ^":   `column "x" not found`,
	} {
		if got := WithoutValues(message); strings.Contains(got, "jane") || strings.Contains(got, "4111") || !strings.Contains(got, kept) {
			t.Errorf("%q became %q", message, got)
		}
	}
	for _, message := range []string{
		"stopped after 2m0s; select fewer models or allow more time: context deadline exceeded",
		"Catalog Error: Table with name t does not exist!",
		`Invalid Input Error: Cannot execute statement of type "INSERT" on database "w" which is attached in read-only mode!`,
		"ERROR: permission denied for table t (SQLSTATE 42501)",
		"ERROR: deadlock detected (SQLSTATE 40P01)",
		"(SQLSTATE HY000): [TABLE_OR_VIEW_NOT_FOUND] The table `t` cannot be found.",
		"002003 (42S02): SQL compilation error:\nObject 'T' does not exist or not authorized.",
		"googleapi: Error 403: Quota exceeded, quotaExceeded",
		"Database Error in model m (models/m.sql)\n  column \"x\" does not exist",
		"Runtime Error in model m (models/m.sql)\n  IO Error: No files found that match the pattern \"rate.csv\"",
	} {
		if got := WithoutValues(message); got != message {
			t.Errorf("%q became %q", message, got)
		}
	}
}
