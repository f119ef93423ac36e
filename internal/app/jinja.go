package app

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/internal/sql/parse"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
)

// habits are the things that Jinja can do which its compiled SQL does not show.
type habits uint16

const (
	readsClock habits = 1 << iota
	runsQuery
	readsTarget
	callsConfig
	readsVar
	readsEnvironment
	// worksOnClock is readsClock in any way but to write the run's time or id as it is.
	worksOnClock
	asksIfIncremental
	// Only a macro's source is searched for these two.
	switchesMaterialized
	setsHeader
)

type habitWord struct {
	word  string
	habit habits
}

var habitWords = []habitWord{
	{"run_started_at", readsClock}, {"invocation_id", readsClock}, {".now(", readsClock}, {".utcnow(", readsClock}, {"date.today(", readsClock},
	{"datetime.today(", readsClock}, {"run_query", runsQuery}, {"load_result", runsQuery}, {"target.", readsTarget}, {"config(", callsConfig},
	{"is_incremental(", asksIfIncremental}, {"adapter.execute", runsQuery}, {"env_var(", readsEnvironment}, {"var(", readsVar}, {"target[", readsTarget},
}

// habitsOf looks only inside tags, so that SQL and comments cannot mislead it.
func habitsOf(source string) habits {
	// The model's own config() call is no habit worth a scan; only a macro's is.
	if !slices.ContainsFunc(habitWords, func(h habitWord) bool {
		return strings.Contains(source, h.word) && (h.habit != callsConfig || strings.Contains(source, "macro"))
	}) {
		return 0
	}
	tokens, _ := jinja.Scan(source) // dbt parsed it, and a file that no longer parses is refused elsewhere
	var found habits
	for _, token := range tokens {
		if token.Kind != jinja.Expression && token.Kind != jinja.Statement {
			continue
		}
		tag := strings.ReplaceAll(token.Inner.In(source), "target.type", "") // which all of a project's targets share
		if strings.HasPrefix(tag, "config(") {
			// What it reads goes into settings, not into the SQL.
			found |= callsConfig
			continue
		}
		for _, h := range habitWords {
			// dbt_date.now() and its kin write SQL, which the analysis sees for itself.
			if strings.Contains(tag, h.word) && !strings.Contains(tag, "dbt_date"+h.word) && !strings.Contains(tag, "dbt_"+h.word) {
				found |= h.habit
				if h.habit == readsClock && !runStampTag.MatchString(tag) {
					found |= worksOnClock
				}
			}
		}
	}
	return found
}

// macroInfo is what a macro and all those that it calls may do.
type macroInfo struct {
	name   string
	habits habits
	digest [sha256.Size]byte
}

func (w *Workspace) macro(id string, calling []string) macroInfo {
	if known, ok := w.macros.Load(id); ok {
		return known.(macroInfo)
	}
	macro := w.Manifest.Macro(id)
	if macro == nil || slices.Contains(calling, id) {
		return macroInfo{}
	}
	info := macroInfo{name: macro.Name}
	// dbt's own macros change with its version, and a date spine's query only counts the days that it covers. Our guard writes no SQL.
	if macro.Name != emit.GuardMacro && macro.Package != "dbt" && macro.Package != "dbt_"+w.Manifest.Adapter && !strings.HasSuffix(macro.Name, "get_intervals_between") {
		info.habits = habitsOf(macro.SQL)
		if strings.Contains(macro.SQL, "set_sql_header") {
			info.habits |= setsHeader
		}
		if info.habits&callsConfig != 0 && rewrite.MaySwitch(macro.SQL) {
			info.habits |= switchesMaterialized
		}
		text := []byte(macro.SQL)
		for _, called := range macro.DependsOn {
			inner := w.macro(called, append(calling, id))
			info.habits, text = info.habits|inner.habits, append(text, inner.digest[:]...)
		}
		info.digest = sha256.Sum256(text)
	}
	w.macros.Store(id, info)
	return info
}

// calledMacros leaves out the macros that only the model's hooks call.
func (w *Workspace) calledMacros(node *manifest.Node) []macroInfo {
	var called []macroInfo
	for _, id := range node.Macros {
		info := w.macro(id, nil)
		inHook := func(hook string) bool { return strings.Contains(hook, info.name) }
		if strings.Contains(node.RawCode, info.name) && !slices.ContainsFunc(slices.Concat(node.Config.PreHooks, node.Config.PostHooks), inHook) {
			called = append(called, info)
		}
	}
	return called
}

func (w *Workspace) macroHabits(node *manifest.Node) habits {
	var found habits
	for _, info := range w.calledMacros(node) {
		found |= info.habits
	}
	return found
}

// incrementalSpans finds what an incremental model's is_incremental() blocks compiled to. Its children read the whole
// table, so those conditions say nothing about them.
func (w *Workspace) incrementalSpans(node *manifest.Node) []parse.Span {
	tokens, err := jinja.Scan(node.RawCode)
	// A table that is refreshed by unit holds just what a rebuild would.
	if err != nil || node.Config.RefreshByUnit != "" {
		return nil
	}
	inlined := parse.Inlined(node.CompiledCode, w.Dialect)
	var spans []parse.Span
	for _, span := range jinja.Align(node.RawCode, tokens, node.CompiledCode, jinja.Inlined(node.CompiledCode, jinja.Span(inlined))).Around(func(t jinja.Token) bool {
		condition := t.Inner.In(node.RawCode)
		return t.Keyword == "if" && (strings.Contains(condition, "is_incremental") || strings.Contains(condition, "cutoff"))
	}) {
		spans = append(spans, parse.Span(span))
	}
	return spans
}
