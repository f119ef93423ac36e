package verify

import (
	"path/filepath"
	"regexp"
	"strings"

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
	// overridden matches the definitions of the macros that ours replace. dbt refuses two of one name in a project, and
	// lets a package's own win for its models.
	overridden = regexp.MustCompile(`^(\{%[-+]?\s*macro\s+)(generate_(?:database|schema|alias)_name|ref|source|run_hooks|apply_grants|statement)(\s*\()`)

	adapterWord = regexp.MustCompile(`[(,]\s*adapter\s*[,)=]`)
	// adapterInContext matches the use of dbt's context as a way to the adapter, or to a name that is not written out.
	adapterInContext = regexp.MustCompile(`\bcontext\s*(?:\[|\.\s*(?:adapter|get)\b)`)
)

// guarded returns a file of the project as its copy holds it: with the guarded adapter in place of dbt's, in the file
// and in each of its macros.
func guarded(path, source string) string {
	if !strings.Contains(strings.ToLower(filepath.Base(path)), ".sql") {
		return source
	}
	tokens, err := jinja.Scan(source)
	if err != nil {
		// No macro that was not guarded may be defined. dbt refuses this too, unless it ignores the file.
		return "{% verify cannot read the Jinja of this file %}{% endif %}"
	}
	var text strings.Builder
	text.WriteString(modelPrologue)
	for _, token := range tokens {
		tag := token.In(source)
		if token.Keyword != "macro" && token.Keyword != "materialization" {
			text.WriteString(tag)
			continue
		}
		text.WriteString(overridden.ReplaceAllString(tag, "${1}replaced_${2}${3}"))
		if token.Keyword == "macro" && adapterWord.MatchString(tag) {
			continue // a parameter of that name hides dbt's
		}
		prologue := macroPrologue
		if token.Closer > 0 && adapterInContext.MatchString(source[token.End:tokens[token.Closer].Start]) {
			prologue += contextPrologue
		}
		if token.TrimsAfter {
			prologue = strings.TrimSuffix(prologue, "%}") + "-%}"
		}
		text.WriteString(prologue)
	}
	return text.String()
}
