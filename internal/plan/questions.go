package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/probe"
	"github.com/incrementalize/incrementalize/internal/plan/naming"
	"github.com/incrementalize/incrementalize/internal/shape"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/scoring"
)

// Environment says where a model and its inputs are stored.
type Environment struct {
	Target warehouse.Relation
	// From returns SQL for a FROM item that reads the input.
	From func(*shape.Input) string
	// Compiled is the model's SQL, if it reads this environment.
	Compiled string
}

// RelationOf turns stored name parts into a relation.
func RelationOf(parts []string) warehouse.Relation {
	parts = append(make([]string, max(0, 3-len(parts))), parts[max(0, len(parts)-3):]...)
	return warehouse.Relation{Database: parts[0], Schema: parts[1], Name: parts[2]}
}

// viable lists the options that evidence could still clear.
func (d *Draft) viable() []*option {
	if slices.ContainsFunc(d.findings, refutes) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.options), (*option).refutedBySQL)
}

// Viable reports whether probing or recording the model could change anything.
func (d *Draft) Viable() bool { return len(d.viable()) > 0 }

// KeyProbe asks which of the model's candidate keys hold.
func (d *Draft) KeyProbe(target warehouse.Relation) probe.Request {
	request := probe.Request{Relation: target, KeyParts: d.keyParts()}
	for _, key := range d.keys {
		if key.problem == "" {
			request.Keys = append(request.Keys, key.columns)
		}
	}
	return request
}

// Probes returns the questions about the model's table, and about its sources by id.
func (d *Draft) Probes(target warehouse.Relation) (probe.Request, map[string]probe.Request) {
	own, sources := d.KeyProbe(target), map[string]probe.Request{}
	ask := func(source *shape.Source, add func(*probe.Request)) {
		if len(source.Relation) == 0 || source.Kind == shape.Unread {
			return
		}
		request := sources[source.ID]
		request.Relation = RelationOf(source.Relation)
		add(&request)
		sources[source.ID] = request
	}
	for _, o := range d.viable() {
		own.Times = appendNew(own.Times, o.anchor.Name)
		switch o.mode {
		case shape.Buckets:
			own.Times = appendNew(own.Times, o.columns[0].Name)
		case shape.Groups:
			own.NotNull = appendNew(own.NotNull, o.names()...)
		}
		for _, feed := range o.Feeds {
			lags := lagsOf(feed)
			if profiled := !feed.Parsed && (o.mode != shape.Since || o.Latest); profiled {
				ask(feed.Source, func(r *probe.Request) { r.Times = appendNew(r.Times, feed.Column) })
			}
			if len(lags) > 0 {
				ask(feed.Source, func(r *probe.Request) { r.Lags = appendNew(r.Lags, lags...) })
			}
		}
		for _, driver := range o.Drivers {
			if column, created := creationOf(driver); column != "" && o.mode != shape.Since {
				ask(created.Source, func(r *probe.Request) { r.Times = appendNew(r.Times, created.Column) })
			}
		}
		for _, side := range o.Joined {
			if changed := side.Source.TimeWithRole(naming.ChangeTime); changed != "" {
				ask(side.Source, func(r *probe.Request) { r.Times = appendNew(r.Times, changed) })
			}
		}
	}
	if options := d.viable(); len(options) > 0 {
		own.RecentBy = options[0].anchor.Name
		for _, tie := range options[0].Ties {
			if tie.Source != nil {
				ranking := probe.Ranking{Partition: tie.Partition, Order: tie.Order, Columns: d.table.Origins(tie.Source)}
				ask(tie.Source, func(r *probe.Request) { r.Rankings = append(r.Rankings, ranking) })
			}
		}
	}
	return own, sources
}

// maxSlices bounds the options of one model whose slices are measured, since each reads an input again.
const maxSlices = 2

// Slices returns the second round of questions, which depend on the first's answers.
func (d *Draft) Slices(facts Facts, env Environment) []probe.Slice {
	var questions []probe.Slice
	judged := 0
	for _, o := range d.viable() {
		j := d.judge(o, &facts)
		cutoff, ok := j.cutoff()
		if !ok || j.confidence.Status == scoring.DoNotRecommend {
			continue
		}
		literal := d.Dialect.Literal(cutoff.Format(time.DateOnly))
		if j.plan.Match == scoring.MatchKey && judged == 0 && env.Compiled != "" && j.Reaches && j.mode != shape.Groups {
			questions = append(questions, probe.Slice{
				Label: j.incomingLabel(), From: "(\n" + strings.TrimRight(env.Compiled, "; \r\n\t") + "\n)",
				Where: d.Dialect.Quote(j.anchor.Name) + " >= " + literal, Key: j.key.columns,
			})
		}
		if j.mode == shape.Buckets || j.mode == shape.Groups {
			from := d.Dialect.QuotePath(env.Target.Database, env.Target.Schema, env.Target.Name)
			questions = append(questions, probe.Slice{Label: j.label(), From: from, Where: j.changedCondition(env, literal)})
		}
		if judged++; judged == maxSlices || j.confidence.Status == scoring.ActionableReview {
			break
		}
	}
	return questions
}

func (j *judgement) incomingLabel() string { return "incoming " + j.label() }

// changedCondition selects the stored rows that a run with this cutoff would replace.
func (j *judgement) changedCondition(env Environment, cutoff string) string {
	d := j.Dialect
	var lookups []string
	for _, driver := range j.Drivers {
		condition := d.Quote(driver.Stamp) + " >= " + cutoff
		if j.evidence.Watermark.TakesNulls {
			condition += " or " + d.Quote(driver.Stamp) + " is null"
		} else if fallback := j.fallback(driver); fallback != "" {
			condition += " or " + d.Quote(fallback) + " >= " + cutoff
		}
		lookups = append(lookups, fmt.Sprintf("select %s from %s where %s", aliased(bucketed(d, driver.Columns, j.bucket)), env.From(driver.Input), condition))
	}
	changed, own := "("+strings.Join(lookups, " union all ")+") as changed", bucketed(d, j.names(), j.bucket)
	if j.Trails || j.Slack > 0 {
		return fmt.Sprintf("%s >= (select min(k0) from %s)", own[0], changed)
	}
	return fmt.Sprintf("(%s) in (select %s from %s)", strings.Join(own, ", "), d.Tuple(keyAliases(len(own))), changed)
}

func bucketed(d *dialect.Dialect, columns []string, bucket shape.Unit) []string {
	values := make([]string, len(columns))
	for i, column := range columns {
		if values[i] = d.Quote(column); bucket > shape.Instant {
			values[i] = d.Truncate(values[i], bucket.String())
		}
	}
	return values
}

func keyAliases(n int) []string {
	aliases := make([]string, n)
	for i := range aliases {
		aliases[i] = fmt.Sprint("k", i)
	}
	return aliases
}

func aliased(values []string) string {
	list := keyAliases(len(values))
	for i, value := range values {
		list[i] = value + " as " + list[i]
	}
	return strings.Join(list, ", ")
}
