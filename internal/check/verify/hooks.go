package verify

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
)

// This file holds all that verify knows of the macro file: how it is called, what it names its tables, and what it logs.

// admittedHooks are the only hooks that run, written without spaces.
var admittedHooks = []string{strings.ReplaceAll(emit.PreHook, " ", ""), strings.ReplaceAll(emit.PostHook, " ", "")}

const (
	// A model's state tables start with statePrefix and its table's name, if that is no longer than longestStateOwner.
	statePrefix       = "by_unit__"
	longestStateOwner = 36
	// hookTemporary matches the names of the macro file's temporary tables.
	hookTemporary = `by_unit_(?!_)\w+`
)

var stateName = regexp.MustCompile(`(?i)^` + statePrefix + `(.+)__[0-9a-f]{8}(?:_\w+)?$`)

// servedBy returns the table whose state an object holds, and any other object's own name.
func servedBy(object string) string {
	if match := stateName.FindStringSubmatch(object); match != nil {
		return match[1]
	}
	return object
}

// isPartOf reports whether an object holds the part of a table's split.
func isPartOf(object, table string) bool {
	return strings.HasSuffix(object, "_part") && object != table && strings.EqualFold(servedBy(object), table)
}

// standInCall matches a call of something that hooks.sql has a stand-in for.
var standInCall = regexp.MustCompile(`\b(statement|run_query|var|log)\s*\(`)

// hookFile is this release's macro file, with the stand-ins bound inside each macro. Their scope is thus the file's
// own text, whatever the project defines.
func hookFile() string {
	return withPrologues(emit.File, func(tag, body string) (string, string) {
		prologue := ""
		if strings.Contains(body, "adapter") {
			prologue = macroPrologue
		}
		for _, call := range standInCall.FindAllStringSubmatch(body, -1) {
			if binding := "{% set " + call[1] + " = incrementalize_hook_" + call[1] + " %}"; !strings.Contains(prologue, binding) {
				prologue += binding
			}
		}
		return tag, prologue
	})
}

// hookReport is what the macro file said of one run. It is the zero value if the hook did not run.
type hookReport struct {
	refreshed bool
	units     int64
	// fullBuildSince says why the run was a full build.
	fullBuildSince string
}

var hookLine = regexp.MustCompile(`refresh_by_unit: (\S+): (?:refreshed (\d+) unit|full build, since ([^\r\n]*))`)

// hookReports reads dbt's output, and returns the reports by table.
func hookReports(output string) map[string]hookReport {
	reports := map[string]hookReport{}
	for _, match := range hookLine.FindAllStringSubmatch(output, -1) {
		units, err := strconv.ParseInt(match[2], 10, 64)
		reports[match[1]] = hookReport{refreshed: err == nil, units: units, fullBuildSince: match[3]}
	}
	return reports
}

// whyNoProof is for a run that did not refresh.
func (r hookReport) whyNoProof() string {
	if r.fullBuildSince == "" {
		return "Its hooks did not refresh it, which proves nothing. It may not be incremental under this target or these vars."
	}
	return "The run proves nothing: it was a full build, since " + strings.TrimSuffix(r.fullBuildSince, ".") + "."
}
