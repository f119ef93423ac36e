package verify

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
)

// Each prologue is one line, so that dbt's messages keep their line numbers. dbt ignores what a file of macros holds
// outside them.
const (
	modelPrologue = `{% set adapter = incrementalize_guard_model() if execute else adapter %}`
	// A macro may be called by a materialization, which needs the real adapter for itself.
	macroPrologue   = `{% set adapter = incrementalize_adapter() if execute else adapter %}`
	contextPrologue = `{% set context = dict(context, adapter=adapter) if execute else context %}`
)

var (
	adapterWord = regexp.MustCompile(`[(,]\s*adapter\s*[,)=]`)
	// adapterInContext matches the use of dbt's context as a way to the adapter, or to a name that is not written out.
	adapterInContext = regexp.MustCompile(`\bcontext\s*(?:\[|\.\s*(?:adapter|get)\b)`)
)

// definitions splits the tag that opens a macro into what comes before its name, the name, and the rest.
var definitions = regexp.MustCompile(`(\{%[-+]?\s*macro\s+)(\w+)(\s*\()`)

// replaced holds the names of our macros, without the prefix by which an adapter's form of one is found. The project's
// macros of those names make way: dbt refuses two of one name in a project, and lets a package's own win for its models.
var replaced = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, match := range definitions.FindAllStringSubmatch(ownMacros+emit.File, -1) {
		if _, dispatched, found := strings.Cut(match[2], "__"); found {
			match[2] = "__" + dispatched
		}
		names[match[2]] = true
	}
	return names
})

func makeWay(tag string) string {
	if match := definitions.FindStringSubmatch(tag); match != nil {
		if _, dispatched, _ := strings.Cut(match[2], "__"); replaced()[match[2]] || replaced()["__"+dispatched] {
			return strings.Replace(tag, match[0], match[1]+"replaced_"+match[2]+match[3], 1)
		}
	}
	return tag
}

// guarded returns a file of the project as its copy holds it: with the guarded adapter in place of dbt's, in the file
// and in each of its macros.
func guarded(path, source string) string {
	if !strings.Contains(strings.ToLower(filepath.Base(path)), ".sql") {
		return source
	}
	return modelPrologue + withPrologues(withoutExports(source), func(tag, body string) (string, string) {
		switch {
		case definitions.MatchString(tag) && adapterWord.MatchString(tag):
			return makeWay(tag), "" // a parameter of that name hides dbt's
		case adapterInContext.MatchString(body):
			return makeWay(tag), macroPrologue + contextPrologue
		}
		return makeWay(tag), macroPrologue
	})
}

// exports are the methods by which the result of a query writes itself to a file.
var exports = strings.Fields("to_csv to_json bar_chart column_chart line_chart scatterplot")

const refusedSuffix = "__refused"

// withoutExports renames each call of an export, which then fails. A macro of such a name is renamed with its calls.
func withoutExports(source string) string {
	tokens, _ := jinja.Scan(source) // withPrologues answers for a file that cannot be read
	var text strings.Builder
	done := 0
	for _, token := range tokens {
		lexemes := jinja.Lex(source, token)
		for i, lexeme := range lexemes {
			if i+1 < len(lexemes) && lexemes[i+1].In(source) == "(" && slices.Contains(exports, lexeme.In(source)) {
				text.WriteString(source[done:lexeme.End] + refusedSuffix)
				done = lexeme.End
			}
		}
	}
	return text.String() + source[done:]
}

// withPrologues lets open rewrite the tag that opens each macro and materialization, and add a prologue after it.
func withPrologues(source string, open func(tag, body string) (newTag, prologue string)) string {
	tokens, err := jinja.Scan(source)
	if err != nil {
		// No macro that was not guarded may be defined. dbt refuses this too, unless it ignores the file.
		return "{% verify cannot read the Jinja of this file %}{% endif %}"
	}
	var text strings.Builder
	for _, token := range tokens {
		tag, body, prologue := token.In(source), "", ""
		if token.Keyword == "macro" || token.Keyword == "materialization" {
			if token.Closer > 0 {
				body = source[token.End:tokens[token.Closer].Start]
			}
			if tag, prologue = open(tag, body); token.TrimsAfter && prologue != "" {
				prologue = strings.TrimSuffix(prologue, "%}") + "-%}"
			}
		}
		text.WriteString(tag + prologue)
	}
	return text.String()
}
