package app

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/project/past"
	"github.com/incrementalize/incrementalize/internal/warehouse/connect"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// CheckResult says how a check went.
type CheckResult string

// The results. Only Failed stops a scan.
const (
	Passed  CheckResult = "ok"
	Missing CheckResult = "warning"
	Failed  CheckResult = "error"
)

// Check is one line of a diagnosis.
type Check struct {
	Name   string      `json:"name"`
	Result CheckResult `json:"result"`
	Detail string      `json:"detail"`
	Remedy string      `json:"remedy"`
}

// Doctor checks each source of evidence, and says what a missing one would add.
func Doctor(ctx context.Context, options Options) []Check {
	located, err := manifest.Locate(options.LocateOptions)
	if err != nil {
		return []Check{{Name: "project", Result: Failed, Detail: err.Error()}}
	}
	checks := []Check{{Name: "project", Result: Passed, Detail: located.Name + " in " + located.Dir}}
	if p, err := Open(options); err != nil {
		checks = append(checks, Check{Name: "artifacts", Result: Failed, Detail: err.Error()})
	} else {
		checks = append(checks, checkArtifacts(p, options.Offline)...)
		checks = append(checks, checkExports(ctx, options.history())...)
		checks = append(checks, checkLedger(p.Ledger))
	}
	checks = append(checks, checkWarehouse(ctx, located, options)...)
	return append(checks, checkProgram("git", "commit"), checkProgram("dbt", "verify"))
}

func check(name string, ok bool, detail, remedy string) Check {
	if ok {
		return Check{Name: name, Result: Passed, Detail: detail}
	}
	return Check{Name: name, Result: Missing, Detail: detail, Remedy: remedy}
}

func checkArtifacts(p *project.Project, offline bool) []Check {
	m, tables := p.Manifest, p.Models("table")
	uncompiled, stale := 0, 0
	for _, node := range p.Upstream(tables) {
		if node.Kind == manifest.Model && node.CompiledCode == "" {
			uncompiled++
		}
	}
	for _, node := range tables {
		if _, err := p.Source(node); err != nil {
			stale++
		}
	}
	timings, catalog := strings.Join(p.Artifacts.Notes, "; "), "absent"
	if results := p.Artifacts.Results; results != nil {
		timings = fmt.Sprintf("%d from dbt %s", len(results.Results), results.Command)
	}
	if p.Artifacts.Catalog != nil {
		catalog = "present"
	}
	return []Check{
		check("manifest", true, fmt.Sprintf("dbt %s on %s, written %s, with %d table models", m.DbtVersion, m.Adapter, m.GeneratedAt.Format(time.DateTime), len(tables)), ""),
		check("compiled SQL", uncompiled == 0, fmt.Sprintf("%d of the table models and their ancestors lack it", uncompiled), "Run `dbt build` or `dbt compile` with no selection."),
		check("model files", stale == 0, fmt.Sprintf("%d differ from the manifest", stale), "Run `dbt build` or `dbt compile` again."),
		check("build timings", p.Artifacts.Results != nil, timings, "Run `dbt build` last, or pass --history."),
		check("catalog.json", p.Artifacts.Catalog != nil || !offline, catalog, "Run `dbt docs generate --no-compile`, which gives column types without a connection."),
	}
}

func checkExports(ctx context.Context, history past.Options) []Check {
	paths, err := history.Files()
	if err != nil {
		return []Check{{Name: "history export", Result: Failed, Detail: err.Error()}}
	}
	var checks []Check
	for _, path := range paths {
		statements := 0
		notes, err := telemetry.ReadExport(ctx, path, func(telemetry.Statement) { statements++ })
		if err != nil {
			checks = append(checks, Check{Name: "history export", Result: Failed, Detail: err.Error()})
		} else {
			checks = append(checks, check("history export", len(notes) == 0, fmt.Sprintf("%d successful statements in %s", statements, path), strings.Join(notes, " ")))
		}
	}
	return checks
}

func checkLedger(recorded *ledger.Ledger) Check {
	ids, err := recorded.Models()
	if err != nil {
		return check("ledger", false, err.Error(), "Check the folder's permissions.")
	}
	records := 0
	var damage []ledger.Damage
	for _, id := range ids {
		model := recorded.Read(id)
		model.ReadAll()
		_, more := recorded.Verdicts(id)
		records, damage = records+model.Records, append(append(damage, model.Damage...), more...)
	}
	newer, damaged := past.SortDamage(damage)
	if newer != "" {
		return check("ledger", false, strings.Join(append(damaged, newer), "; "), "Upgrade incrementalize.")
	}
	if len(damaged) > 0 {
		return check("ledger", false, strings.Join(damaged, "; "), "Restore or remove those files; the rest are still used.")
	}
	return check("ledger", records > 0, fmt.Sprintf("%d records of %d models", records, len(ids)), "Run `incrementalize record` after each build to see what really changes.")
}

func checkWarehouse(ctx context.Context, project *manifest.Project, options Options) []Check {
	if options.Offline {
		return []Check{check("warehouse", true, "not contacted, because of --offline", "")}
	}
	connection, err := project.Connection()
	if err != nil {
		return []Check{check("profile", false, err.Error(), "Without it nothing is probed; --profiles-dir names its folder.")}
	}
	checks := []Check{check("profile", true, connection.String(), "")}
	conn, _, err := connect.Dial(ctx, project, options.connecting())
	if err != nil {
		return append(checks, check("connection", false, err.Error(), "Try `dbt debug` with the same profile."))
	}
	defer conn.Close()
	for _, c := range conn.Check(ctx) {
		detail := ""
		if c.Err != nil {
			detail = c.Err.Error()
		}
		checks = append(checks, check(c.Name, c.Err == nil, detail, c.Remedy))
	}
	return checks
}

func checkProgram(name, command string) Check {
	path, err := exec.LookPath(name)
	if err != nil {
		return check(name, false, "not on the PATH", "Only `incrementalize "+command+"` needs it.")
	}
	return check(name, true, path, "")
}
