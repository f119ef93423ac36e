package dialect

import (
	"embed"
	"strconv"
	"strings"
	"sync"
)

// FunctionKind says what a function's result depends on.
type FunctionKind uint8

// The kinds of function. All but the first are built in.
const (
	// UnknownFunction may be a user's own, and so may read anything: tables, the clock or the session.
	UnknownFunction FunctionKind = iota
	// Scalar depends only on its arguments and the time zone. Functions that need an OVER clause count as scalar.
	Scalar
	// Aggregate depends only on its arguments, over the rows of a group.
	Aggregate
	// Generator makes rows from its arguments alone, in FROM or in a select list.
	Generator
	// Clock reads the time.
	Clock
	// Volatile may give another result on each call.
	Volatile
)

// Function classifies a call by its name in lower case, with any qualifiers before it, and its number of arguments.
func (d *Dialect) Function(path []string, arguments int) FunctionKind {
	known := d.builtIns()
	if len(path) > 1 && path[0] == known.qualifier {
		path = path[1:]
	}
	name := strings.Join(path, ".")
	if kind, ok := known.kinds[signature{name, arguments}]; ok {
		return kind
	}
	return known.kinds[signature{name, anyArguments}]
}

// builtIns holds the functions of one dialect.
type builtIns struct {
	qualifier string // may stand before any of the names, and changes nothing
	kinds     map[signature]FunctionKind
}

type signature struct {
	name      string
	arguments int
}

const anyArguments = -1

// functionLists has a file for each dialect. A heading such as [scalar] gives the kind of the names after it, name/2
// stands for the calls with two arguments and overrides the plain name, and # starts a comment.
//
// A missing name only costs a patch its proof, while a wrong one can cost rows. So the lists leave out whatever reads the
// session, the catalog, files, other tables or a model, and whatever an extension supplies.
//
//go:embed functions/*.txt
var functionLists embed.FS

var kindHeadings = map[string]FunctionKind{
	"[scalar]": Scalar, "[aggregate]": Aggregate, "[generator]": Generator, "[clock]": Clock, "[volatile]": Volatile,
}

// lazyBuiltIns reads a dialect's list when it is first needed.
func lazyBuiltIns(dialect string) func() builtIns {
	return sync.OnceValue(func() builtIns {
		list, err := functionLists.ReadFile("functions/" + dialect + ".txt")
		if err != nil {
			panic(err)
		}
		return parseBuiltIns(string(list))
	})
}

func parseBuiltIns(list string) builtIns {
	known := builtIns{kinds: map[signature]FunctionKind{}}
	var heading string
	for line := range strings.Lines(list) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			switch {
			case word[0] == '[':
				heading = word
			case heading == "[qualifier]":
				known.qualifier = word
			default:
				known.kinds[parseSignature(word)] = kindHeadings[heading]
			}
		}
	}
	return known
}

func parseSignature(word string) signature {
	if name, count, ok := strings.Cut(word, "/"); ok {
		if arguments, err := strconv.Atoi(count); err == nil {
			return signature{name, arguments}
		}
	}
	return signature{word, anyArguments}
}
