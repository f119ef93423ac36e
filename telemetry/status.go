package telemetry

import (
	"errors"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/telemetry/internal/tabular"
)

// outcome is what a status says of a statement.
type outcome uint8

const (
	outcomeUnknown outcome = iota
	outcomeSuccess
	// outcomeEnded leaves it to the error column, as BigQuery's DONE does.
	outcomeEnded
	// outcomeNoSuccess covers a statement that is still running.
	outcomeNoSuccess
)

var outcomes = func() map[string]outcome {
	words := map[string]outcome{}
	for o, list := range map[outcome]string{
		outcomeSuccess: "success succeeded successful finished ok",
		outcomeEnded:   "done complete completed",
		outcomeNoSuccess: `fail failed failure error failed_with_error failed_with_incident incident timeout timed_out canceled cancelled
			aborted aborting blocked pending planning queued resuming_warehouse returning running`,
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = o
		}
	}
	return words
}()

func outcomeOf(status string) outcome {
	const longest = len("failed_with_incident")
	if status = strings.TrimSpace(status); len(status) > longest {
		return outcomeUnknown
	}
	return outcomes[strings.ReplaceAll(strings.ToLower(status), " ", "_")]
}

var (
	errStatus      = errors.New("is not a known status, such as SUCCESS or FAILED; correct it or remove the row")
	errStrayStatus = errors.New("looks like a status, though the column's first value did not; " +
		"rename the column to execution_status, or remove it")
)

// findStatus binds the status under a name that the layout does not know: to a column whose first value is one, or else
// whose name promises one. Failing that, it notes the columns to keep an eye on.
func (b *binding) findStatus(first []string) {
	if b.has(fieldStatus) || len(b.columns[fieldStatus]) == 0 || first == nil {
		return
	}
	known := b.known()
	for column := range b.header.Names {
		if !known[column] {
			b.unread = append(b.unread, column)
		}
	}
	holds := func(column int) bool { return outcomeOf(first[column]) != outcomeUnknown }
	promises := func(column int) bool {
		return slices.ContainsFunc([]string{"status", "state", "outcome", "success", "successful", "succeeded", "failed"},
			func(ending string) bool { return strings.HasSuffix(tabular.Key(b.header.Names[column]), ending) })
	}
	for _, fits := range []func(int) bool{func(column int) bool { return holds(column) && promises(column) }, holds, promises} {
		if i := slices.IndexFunc(b.unread, fits); i >= 0 {
			b.sources[fieldStatus], b.unread = []source{{column: b.unread[i]}}, nil
			return
		}
	}
}

// succeeded believes the status where it is decisive, and otherwise the error column.
func (r *rowReader) succeeded() bool {
	for _, column := range r.unread {
		if outcomeOf(r.cells[column]) == outcomeNoSuccess {
			r.failAt(column, r.cells[column], errStrayStatus)
		}
	}
	status, o := r.text(fieldStatus), outcomeEnded
	if status != "" {
		if status != r.lastStatus {
			r.lastStatus, r.lastOutcome = status, outcomeOf(status)
		}
		o = r.lastOutcome
	}
	cause := fieldStatus
	switch problem := r.text(fieldError); {
	case o == outcomeSuccess:
		return true
	case o == outcomeNoSuccess:
	case strings.Trim(problem, "0.") != "":
		cause = fieldError
	case o == outcomeEnded && (status != "" || !r.has(fieldStatus)):
		return true
	default:
		r.fail(fieldStatus, status, errStatus)
	}
	r.failedBy = r.header.Names[r.sources[cause][0].column]
	return false
}
