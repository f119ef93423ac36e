package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/incrementalize/incrementalize/internal/demo"
	"github.com/incrementalize/incrementalize/internal/testkit/gittest"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/pgserver"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/duckdb"
)

// printed returns all that a command prints under some variables, and checks that any JSON is still JSON.
func printed(t *testing.T, dir, command string, variables ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	run(t.Context(), &environment{stdout: &stdout, stderr: &stderr, dir: dir, variables: variables}, strings.Fields(command))
	if strings.Contains(command, "json") && !json.Valid([]byte(stdout.String())) {
		t.Errorf("%s did not print JSON:\n%s%s", command, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}

func wantPrivate(t *testing.T, what, text, private, instead string) {
	t.Helper()
	if strings.Contains(strings.ToLower(text), private) || !strings.Contains(text, instead) {
		t.Errorf("%s: want %q and never %q in:\n%s", what, instead, private, text)
	}
}

func useProfile(project *projecttest.Project, settings string) {
	project.WriteFile("profiles.yml", "shop: {target: dev, outputs: {dev: {"+settings+"}}}")
}

func newDuckDB(t *testing.T, project *projecttest.Project, sql string) {
	t.Helper()
	if !demo.HasWarehouse {
		t.Skip("DuckDB needs cgo")
	}
	w, err := duckdb.Open(t.Context(), duckdb.Config{Path: project.Path("warehouse.duckdb")}, warehouse.Options{Writable: true})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := w.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
	useProfile(project, "type: duckdb, path: warehouse.duckdb")
}

const (
	eventsProject = "-- sources --\nevents: event_id bigint unique not_null, email varchar, _loaded_at timestamp\n-- models/m.sql --\n"
	fromEvents    = " from {{ source('raw', 'events') }}"
	readSecret    = "{{ env_var('DBT_ENV_SECRET_X') }}"
	secretX       = "DBT_ENV_SECRET_X=hunter2"
)

func TestNoOutputHoldsADuckDBProfilesSecret(t *testing.T) {
	t.Parallel()
	project := projecttest.Write(t, eventsProject+"select *"+fromEvents)
	newDuckDB(t, project, "select 1")
	useProfile(project, `type: duckdb, path: "`+readSecret+`/w.duckdb"`)
	for _, command := range []string{"scan", "scan --format json", "scan --format html", "doctor", "doctor --format json", "verify --clean"} {
		wantPrivate(t, command, printed(t, project.Dir, command, secretX), "hunter2", "*****")
	}
	useProfile(project, `type: duckdb, path: warehouse.duckdb, attach: [{path: "`+readSecret+`.duckdb"}]`)
	wantPrivate(t, "an attachment", printed(t, project.Dir, "doctor", secretX), "hunter2", "attached database *****.duckdb")

	// The engine repeats a setting's value in its error.
	useProfile(project, `type: duckdb, path: warehouse.duckdb, settings: {threads: "password=hunter2"}`)
	wantPrivate(t, "a credential", printed(t, project.Dir, "doctor"), "hunter2", "*****")
}

func TestNoOutputHoldsAPostgresProfilesSecret(t *testing.T) {
	t.Parallel()
	server := pgserver.Start(t).Config()
	project := projecttest.Write(t, "-- adapter --\npostgres\n"+eventsProject+"select *"+fromEvents)
	useProfile(project, fmt.Sprintf(`type: postgres, host: %q, port: %d, user: "%s", dbname: "%[3]s", password: postgres`, server.Host, server.Port, readSecret))
	for _, command := range []string{"scan", "record", "doctor", "compare a b", "patch --format json"} {
		wantPrivate(t, command, printed(t, project.Dir, command, secretX), "hunter2", "user=***** database=*****")
	}
	wantPrivate(t, "the advice", printed(t, project.Dir, "doctor", secretX), "hunter2", "cannot connect to Postgres")
	wantPrivate(t, "a password that is a word", printed(t, project.Dir, "scan --format json", secretX), "hunter2", `"adapter": "postgres"`)
}

func TestASecretInANameIsHiddenEverywhere(t *testing.T) {
	project := projecttest.Write(t, strings.Replace(eventsProject, "events:", "hunter2_events:", 1)+"select * from {{ source('raw', 'hunter2_events') }}")
	for _, command := range []string{"explain m", "scan --format markdown", "scan --format json", "scan --dry-run"} {
		wantPrivate(t, command, printed(t, project.Dir, command+" --plain --offline --ignore-roi", secretX, "DBT_ENV_SECRET_N=1"), "hunter2", "*****")
	}
	wantPrivate(t, "the commit", commitLog(t, project, "--plain", secretX), "hunter2", "*****_events")
	printed(t, project.Dir, "patch --plain --offline --ignore-roi --out p", secretX)
	wantPrivate(t, "the summary", project.ReadFile("p/summary.md"), "hunter2", "_events")
}

// commitLog commits a copy of the project, and returns the branch's messages.
func commitLog(t *testing.T, project *projecttest.Project, flags string, variables ...string) string {
	t.Helper()
	dir := gittest.Repository(t, nil)
	if err := os.CopyFS(dir, os.DirFS(project.Dir)); err != nil {
		t.Fatal(err)
	}
	gittest.Run(t, dir, "add", ".")
	gittest.Run(t, dir, "commit", "-m", "Add the project")
	printed(t, dir, "commit --offline --ignore-roi --include-investigate "+flags, variables...)
	return gittest.Run(t, dir, "log", "HEAD..incrementalize")
}

const readSalt = "{{ env_var('PII_SALT') }}"

// saltedProject was compiled with PII_SALT=s3cr3tsalt.
func saltedProject(t *testing.T, sources, model string) *projecttest.Project {
	t.Helper()
	compiled := strings.ReplaceAll(model, readSalt, "s3cr3tsalt")
	project := projecttest.Write(t, sources+compiled)
	before, _ := json.Marshal(compiled)
	after, _ := json.Marshal(model)
	project.WriteFile("target/manifest.json", strings.Replace(project.ReadFile("target/manifest.json"), string(before), string(after), 1))
	project.WriteFile("models/m.sql", model)
	return project
}

// The variable is not set here, so nothing could be scrubbed.
func TestReportsQuoteTheSourceAndNotWhatItRead(t *testing.T) {
	project := saltedProject(t, strings.Replace(eventsProject, " unique", "", 1), "select event_id, _loaded_at"+fromEvents+
		"\nqualify row_number() over (partition by event_id order by _loaded_at desc, md5(email || '"+readSalt+"')) = 1")
	for _, flags := range []string{"", "--select m --strategy survivors"} {
		for _, command := range []string{"explain m", "scan --format markdown", "scan --format html", "scan --format json"} {
			wantPrivate(t, command+flags, printed(t, project.Dir, command+" --offline --ignore-roi "+flags), "s3cr3tsalt", "env")
		}
		wantPrivate(t, "the commit", commitLog(t, project, flags), "s3cr3tsalt", "env_var('PII_SALT')")
		printed(t, project.Dir, "patch --offline --ignore-roi --out p "+flags)
		wantPrivate(t, "the patches", fmt.Sprint(filesIn(t, project.Path("p"))), "s3cr3tsalt", "env_var('PII_SALT')")
	}

	project = saltedProject(t, eventsProject, "select event_id"+fromEvents+" limit 1 '"+readSalt+"'")
	wantPrivate(t, "a syntax error", printed(t, project.Dir, "explain m --offline --ignore-roi"), "s3cr3tsalt", "found a constant")
}

func TestAValueThatComesBackFromTheWarehouseIsHidden(t *testing.T) {
	t.Parallel()
	project := saltedProject(t, eventsProject, "select event_id, _loaded_at, md5(email || '"+readSalt+"')"+fromEvents)
	newDuckDB(t, project, `create schema raw; create table raw.events as select 1::bigint as event_id, 'a' as email, now()::timestamp as _loaded_at;
		create table m as select event_id, _loaded_at, md5(email || 's3cr3tsalt') from raw.events`)
	wantPrivate(t, "a column without an alias", printed(t, project.Dir, "compare main.m raw.events", "PII_SALT=s3cr3tsalt"), "s3cr3tsalt", "*****")
}

func TestAFailedProbeQuotesNoCell(t *testing.T) {
	t.Parallel()
	project := projecttest.Write(t, eventsProject+"select cast(email as int) as event_id, _loaded_at"+fromEvents)
	newDuckDB(t, project, `create schema raw;
		create table raw.events as select i as event_id, i::varchar as email, (current_date - to_hours(i))::timestamp as _loaded_at from range(2000) t(i);
		create table m as select cast(email as int) as event_id, _loaded_at from raw.events;
		insert into raw.events values (-1, 'jane.doe@example.com 4111-1111-1111-1111', now());
		create view broken as select cast(email as int) as event_id, _loaded_at from raw.events`)
	for _, command := range []string{"scan --ignore-roi", "scan --ignore-roi --format html", "scan --ignore-roi --format json", "compare m broken"} {
		wantPrivate(t, command, printed(t, project.Dir, command), "jane", "Conversion Error")
	}
	if said := printed(t, project.Dir, "compare m broken --show-values"); !strings.Contains(said, "jane") {
		t.Errorf("with --show-values, got:\n%s", said)
	}
}

func TestNoSecretIsSplitBetweenWrites(t *testing.T) {
	t.Parallel()
	var written strings.Builder
	env := &environment{stdout: &written, variables: []string{secretX}}
	stdout := env.guardOutput()
	for _, piece := range []string{"a hun", "ter2\nb hunt", "er2"} {
		fmt.Fprint(env.stdout, piece)
	}
	if err := stdout.flush(); err != nil || written.String() != "a *****\nb *****" {
		t.Errorf("got %q, %v", &written, err)
	}
}
