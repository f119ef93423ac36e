package emulator

import (
	"regexp"
	"strings"
)

var (
	firstWord   = regexp.MustCompile(`[A-Z]+`)
	createTable = regexp.MustCompile(`^\s*CREATE\s+(?:\w+\s+)*?TABLE\s([^(]*\sAS\b)?`)
)

// Kind is a statement's first word in upper case, except that it is SELECT for any query, and CREATE_TABLE or
// CREATE_TABLE_AS_SELECT for a new table.
func (t Translation) Kind(sql string) string {
	code, _ := t.mask(sql)
	code = strings.ToUpper(code)
	switch create, verb := createTable.FindStringSubmatch(code), firstWord.FindString(code); {
	case create != nil && create[1] != "":
		return "CREATE_TABLE_AS_SELECT"
	case create != nil:
		return "CREATE_TABLE"
	case verb == "WITH":
		return "SELECT"
	default:
		return verb
	}
}
