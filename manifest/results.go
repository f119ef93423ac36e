package manifest

import (
	"cmp"
	"strings"
	"time"
)

// RunResults is what one dbt command built: run_results.json.
type RunResults struct {
	InvocationID string
	// Command is "build", "run" or "retry".
	Command     string
	GeneratedAt time.Time
	// Results holds the models, seeds and snapshots that were built successfully.
	Results []Result
}

// Result is one successful build of a node. A measure that the adapter does not
// report, or is known to report wrongly, is nil or empty.
type Result struct {
	UniqueID string
	// Start, End and Seconds cover the whole node, compilation and hooks included.
	Start, End time.Time
	Seconds    float64
	// QueryID is the warehouse's id for the statement that wrote the relation.
	QueryID string
	// Rows is how many rows that statement wrote: for a table, all of them.
	Rows *int64
	// BytesProcessed, BytesBilled and SlotMillis come from BigQuery.
	BytesProcessed, BytesBilled, SlotMillis *int64
	// RelationName is the relation built, as SQL text. It is empty before dbt 1.7.
	RelationName string
}

func decodeResults(doc *document, m *Manifest) *RunResults {
	run := &RunResults{
		InvocationID: doc.metadata("invocation_id").text(),
		Command:      doc.sections["args"].whole.get("which").text(),
		GeneratedAt:  doc.metadata("generated_at").time(),
	}
	fusion := !strings.HasPrefix(cmp.Or(doc.metadata("dbt_version").text(), m.DbtVersion), "1.")
	for body := range doc.sections["results"].whole.items() {
		result, status, response := decodeResult(body)
		if kind := kindOf(result.UniqueID); status != "success" || kind != Model && kind != Seed && kind != Snapshot {
			continue
		}
		if run.Command == "retry" && response == "{}" {
			continue // the command retried only compiled
		}
		var config Config
		if node := m.Node(result.UniqueID); node != nil {
			config = node.Config
		}
		result.decodeResponse(m.Adapter, response, &config)
		// A view holds no rows, and Fusion writes 0 when it has no count.
		if config.Materialized == "view" || fusion && result.Rows != nil && *result.Rows == 0 {
			result.Rows = nil
		}
		run.Results = append(run.Results, result)
	}
	return run
}

func decodeResult(body value) (r Result, status string, response value) {
	for key, v := range body.members() {
		switch key {
		case "unique_id":
			r.UniqueID = v.text()
		case "status":
			status = v.text()
		case "execution_time":
			r.Seconds, _ = v.amount()
		case "timing":
			r.decodeTiming(v)
		case "relation_name":
			r.RelationName = v.text()
		case "adapter_response":
			response = v
		}
	}
	return r, status, response
}

func (r *Result) decodeTiming(steps value) {
	for step := range steps.items() {
		if start := step.get("started_at").time(); !start.IsZero() && (r.Start.IsZero() || start.Before(r.Start)) {
			r.Start = start
		}
		if end := step.get("completed_at").time(); end.After(r.End) {
			r.End = end
		}
	}
}
