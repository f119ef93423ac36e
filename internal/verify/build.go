package verify

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/manifest"
)

// invokeFor stages a version and builds it for the trials, after the models that they read.
func (p *pass) invokeFor(ctx context.Context, v version, trials []*trial) (map[string]build, error) {
	if len(trials) == 0 {
		return nil, nil
	}
	if err := p.stage(v); err != nil {
		return nil, err
	}
	tags := each(trials, func(t *trial) string { return t.tag })
	if v == reference {
		return p.dbtRun(ctx, tags, "--full-refresh")
	}
	if slices.ContainsFunc(trials, func(t *trial) bool { return len(nodesWith(t.uses, rebuilt)) > 0 }) {
		tags = append(tags, betweenTag)
	}
	return p.dbtRun(ctx, tags)
}

// firstFailure returns the node to blame, preferring one that failed to those that dbt skipped because of it.
func firstFailure(builds map[string]build, nodes []*manifest.Node) (culprit *manifest.Node, message string) {
	for _, node := range nodes {
		if b := builds[node.UniqueID]; !b.succeeded() && (culprit == nil || message == "") {
			culprit, message = node, b.message
		}
	}
	if culprit == nil {
		return nil, ""
	}
	return culprit, cmp.Or(message, "dbt skipped "+culprit.Name)
}

// buildInFull builds the unpatched models. Nothing can be said of one that fails.
func (p *pass) buildInFull(ctx context.Context, v version, trials []*trial) error {
	builds, err := p.invokeFor(ctx, v, trials)
	if err != nil {
		return err
	}
	for _, t := range trials {
		nodes := []*manifest.Node{t.Node}
		if v != reference {
			nodes = append(nodesWith(t.uses, rebuilt), t.Node)
		}
		if culprit, message := firstFailure(builds, nodes); culprit != nil {
			p.abandon(t, "A full build of "+culprit.Name+" failed in the scratch schema.", message)
		} else if b := builds[t.Node.UniqueID]; v == reference {
			t.result.FullSeconds, t.result.FullBytes = &b.seconds, b.bytes
		}
	}
	return nil
}

// denied matches the errors that blame the login, not the patch.
var denied = regexp.MustCompile(`(?i)insufficient privileges|permission denied|access denied|not authorized|permission_denied|verify refused`)

// buildIncrementally runs the patched models once. One that fails gets a second try, since a broken patch is refuted
// for good and a dropped connection must not do that.
func (p *pass) buildIncrementally(ctx context.Context, record func(*trial, float64)) error {
	trials := slices.DeleteFunc(p.live(), func(t *trial) bool { return t.broken != "" })
	for _, lastTry := range []bool{false, true} {
		builds, err := p.invokeFor(ctx, patched, trials)
		if err != nil {
			return err
		}
		var failed []*trial
		for _, t := range trials {
			upstream, reason := firstFailure(builds, nodesWith(t.uses, rebuilt))
			part, message := firstFailure(builds, t.parts)
			switch {
			case upstream == nil && part == nil:
				t.measure(builds)
				record(t, *t.result.IncrementalSeconds)
				p.refreshDynamicTables(ctx, t)
			case !lastTry:
				failed = append(failed, t)
			case upstream != nil:
				p.abandon(t, "Its input "+upstream.Name+" failed to build in the scratch schema.", reason)
			case denied.MatchString(message):
				p.abandon(t, "The incremental run was not allowed.", message)
			default:
				t.broken, t.result.Error = "The incremental run of "+part.Name+" fails where a full build succeeds.", &message
			}
		}
		trials = failed
	}
	return ctx.Err()
}

// measure notes the cost of the latest run, over all the models that make up the patched one.
func (t *trial) measure(builds map[string]build) {
	seconds, bytes := 0.0, new(int64(0))
	for _, part := range t.parts {
		b := builds[part.UniqueID]
		if seconds += b.seconds; bytes != nil && b.bytes != nil {
			*bytes += *b.bytes
		} else {
			bytes = nil
		}
	}
	t.result.IncrementalSeconds, t.result.IncrementalBytes = &seconds, bytes
}

func isDynamic(node *manifest.Node) bool { return node.Config.Materialized == "dynamic_table" }

// refreshDynamicTables brings a patch's dynamic tables up to date, which dbt leaves to their lag, and reads back how
// Snowflake chose to refresh them.
func (p *pass) refreshDynamicTables(ctx context.Context, t *trial) {
	for _, part := range t.parts {
		if !isDynamic(part) {
			continue
		}
		mode, reason, err := p.scratch.refreshMode(ctx, part.Alias)
		if err == nil && mode != "INCREMENTAL" && mode != "ADAPTIVE" {
			t.broken, t.result.Cause = fmt.Sprintf("Snowflake refreshes %s in %s mode, not incrementally.", part.Name, mode), orNil(reason)
			return
		}
		if err == nil {
			err = p.scratch.exec(ctx, "alter dynamic table "+p.scratch.path(part.Alias)+" refresh")
		}
		if err != nil {
			if ctx.Err() == nil {
				p.abandon(t, "The dynamic table "+part.Name+" could not be refreshed.", err.Error())
			}
			return
		}
		t.result.note(fmt.Sprintf("Snowflake resolved the refresh mode of %s to %s.", part.Name, mode))
	}
}

func (s *scratch) refreshMode(ctx context.Context, name string) (mode, reason string, err error) {
	result, err := s.query(ctx, "show dynamic tables like "+s.Dialect.Literal(name)+" in schema "+s.path(""))
	if err != nil {
		return "", "", err
	}
	for _, row := range result.Rows {
		cell := func(column string) string {
			if i := slices.IndexFunc(result.Columns, func(c string) bool { return strings.EqualFold(c, column) }); i >= 0 {
				return row[i].Text
			}
			return ""
		}
		// LIKE takes an underscore for any character.
		if strings.EqualFold(cell("name"), name) && cell("refresh_mode") != "" {
			return strings.ToUpper(cell("refresh_mode")), cell("refresh_mode_reason"), nil
		}
	}
	return "", "", fmt.Errorf("SHOW DYNAMIC TABLES does not list %s", name)
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
