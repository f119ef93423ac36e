//go:build cgo

package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/check/verify"
	"github.com/incrementalize/incrementalize/internal/evidence/ledger"
	"github.com/incrementalize/incrementalize/internal/testkit/dbttest"
)

// verifyProject loads and builds one of the projects in internal/check/verify/testdata.
func verifyProject(t *testing.T, name string) *dbttest.Project {
	t.Helper()
	t.Parallel()
	files := dbttest.ReadTxtar(t, filepath.Join("..", "..", "internal", "check", "verify", "testdata", name+".txtar"))
	p := dbttest.NewProject(t, files)
	p.Exec(files["raw.sql"])
	p.Dbt("build")
	return p
}

type verifyCall struct {
	code           int
	stdout, stderr string
}

// verifyWatcher shows each line of progress to a test as it is written.
type verifyWatcher struct {
	text bytes.Buffer
	see  func(line string)
}

func (w *verifyWatcher) Write(line []byte) (int, error) {
	if w.see != nil {
		w.see(string(line))
	}
	return w.text.Write(line)
}

func verifyCommandLine(ctx context.Context, t *testing.T, p *dbttest.Project, see func(string), args ...string) verifyCall {
	t.Helper()
	var stdout bytes.Buffer
	stderr := &verifyWatcher{see: see}
	// A developer's own settings must not steer the scratch builds.
	variables := slices.Concat(dbttest.Require(t).Command(ctx, p.Dir).Env, []string{"DBT_FULL_REFRESH=true", "DBT_FAIL_FAST=true", "DBT_LOG_LEVEL_FILE=debug"})
	code := run(ctx, &environment{stdout: &stdout, stderr: stderr, dir: p.Dir, variables: variables}, args)
	return verifyCall{code, stdout.String(), stderr.text.String()}
}

// verifyResults is verifyExact for plain patches.
func verifyResults(t *testing.T, p *dbttest.Project, wantCode int, args ...string) map[string]*verify.Result {
	t.Helper()
	return verifyExact(t, p, wantCode, append([]string{"--plain"}, args...)...)
}

// verifyExact runs verify, and returns its results by model.
func verifyExact(t *testing.T, p *dbttest.Project, wantCode int, args ...string) map[string]*verify.Result {
	t.Helper()
	call := verifyCommandLine(t.Context(), t, p, nil, append([]string{"verify", "--ignore-roi", "--format", "json"}, args...)...)
	var out struct{ Verifications []*verify.Result }
	if err := json.Unmarshal([]byte(call.stdout), &out); err != nil || call.code != wantCode {
		t.Fatalf("exit code %d, want %d (%v)\n%s\n%s", call.code, wantCode, err, call.stderr, call.stdout)
	}
	results := map[string]*verify.Result{}
	for _, r := range out.Verifications {
		results[r.Model] = r
	}
	return results
}

func verifyWant(t *testing.T, r *verify.Result, outcome ledger.Outcome, phrases ...string) {
	t.Helper()
	if r == nil {
		t.Fatal("the model has no result")
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	if r.Outcome != outcome || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text.String(), phrase) }) {
		t.Errorf("want %s and %q, got:\n%s", outcome, phrases, &text)
	}
}

// verifyState describes every schema, table and file of a project, but for the ledger.
func verifyState(t *testing.T, p *dbttest.Project) map[string]string {
	t.Helper()
	state := map[string]string{"schemas": fmt.Sprint(p.Rows("select distinct schema_name from information_schema.schemata order by 1"))}
	for _, row := range p.Rows("select table_schema || '.' || table_name from information_schema.tables") {
		state[row[0]] = fmt.Sprint(p.Rows("select count(*), sum(hash(t)) from " + row[0] + " as t"))
	}
	err := filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == p.Database:
			return err
		case entry.Name() == ledger.Dir:
			return filepath.SkipDir
		case !entry.Type().IsRegular():
			state[path] = ""
			return nil
		}
		content, err := os.ReadFile(path)
		state[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestVerifyReplay(t *testing.T) {
	p := verifyProject(t, "replay")
	results := verifyResults(t, p, exitFound, "--select", "path:models/marts", "--days", "14")
	for _, c := range []struct {
		model   string
		outcome ledger.Outcome
		phrases []string
		days    []string
	}{
		{"patched_events", ledger.Verified, []string{"Exercised: inserts, late rows, rerun. Not exercised: updates, deletes.", "Changes to raw.kinds were not exercised", "Left out of the comparison: built_at"}, nil},
		{"patched_orders", ledger.Verified, []string{"cut by updated_at (change time)"}, nil},
		{"written_orders", ledger.Verified, nil, nil},
		{"short_lookback", ledger.Diverged, []string{"1 missing row", "Lengthen the lookback"}, []string{"2024-03-08"}},
		{"overlapping_append", ledger.Diverged, []string{"written twice"}, []string{"2024-03-06", "2024-03-14", "2024-03-19"}},
		{"half_month", ledger.Diverged, []string{"part of its rows"}, []string{"2024-02-29", "2024-03-20"}},
		{"broken_filter", ledger.Diverged, []string{"fails where a full build succeeds", "no_such_column"}, nil},
		{"no_new_rows", ledger.Inconclusive, []string{"No new rows reached the model"}, nil},
		{"by_the_clock", ledger.Inconclusive, []string{"reads the clock"}, nil},
	} {
		t.Run(c.model, func(t *testing.T) {
			r := results[c.model]
			if verifyWant(t, r, c.outcome, c.phrases...); c.days == nil || t.Failed() {
				return
			}
			var days []string
			for _, period := range r.Comparison.Time.Periods {
				days = append(days, *period.Label)
			}
			if diff := cmp.Diff(c.days, days); diff != "" {
				t.Errorf("the days that differ (-want +got):\n%s", diff)
			}
			if r.Comparison.Samples != nil || r.WorkShare != nil {
				t.Errorf("samples %v and a work share %v, want neither", r.Comparison.Samples, r.WorkShare)
			}
		})
	}

	verdicts, _ := ledger.Open(p.Dir).Verdicts("model.shop.patched_events")
	if len(verdicts) != 1 || verdicts[0].Outcome != ledger.Verified || verdicts[0].PatchHash != results["patched_events"].PatchHash {
		t.Errorf("the ledger holds %+v", verdicts)
	}
	call := verifyCommandLine(t.Context(), t, p, nil, "commit", "--plain", "--ignore-roi", "--include-investigate", "--require-verified")
	if !strings.Contains(call.stdout, "patched_events") {
		t.Errorf("commit --require-verified left out a verified patch:\n%s%s", call.stdout, call.stderr)
	}
}

func TestVerifyShadow(t *testing.T) {
	p := verifyProject(t, "shadow")
	before := verifyState(t, p)
	shadow := func(code int) map[string]*verify.Result { return verifyResults(t, p, code, "--shadow") }
	verifyWant(t, shadow(exitDone)["fct_orders"], ledger.Inconclusive, "no new rows")

	p.Exec(`insert into raw.orders values (100, 'open', '2024-04-01'); update raw.orders set status = 'paid', updated_at = '2024-04-01' where order_id = 3`)
	r := shadow(exitDone)["fct_orders"]
	if verifyWant(t, r, ledger.Verified, "Exercised: inserts, updates, rerun."); r.Steps != 1 {
		t.Errorf("%d steps, want 1", r.Steps)
	}

	p.Exec("delete from raw.orders where order_id = 7")
	verifyWant(t, shadow(exitFound)["fct_orders"], ledger.Diverged, "1 extra row", "2024-01-08", "Rows left the input", "deletes, rerun.")
	if call := verifyCommandLine(t.Context(), t, p, nil, "scan", "--plain", "--ignore-roi", "--format", "json"); !strings.Contains(call.stdout, "verify_diverged") {
		t.Errorf("scan does not refute the patch:\n%s", call.stdout)
	}

	other := strings.Replace(p.Read("dbt_project.yml"), "name: shop", "name: other", 1)
	for project, flags := range map[string][]string{other: nil, p.Read("dbt_project.yml"): {"--exclude", "*"}} {
		neighbour := dbttest.NewProject(t, dbttest.Files{"dbt_project.yml": project, "profiles.yml": p.Read("profiles.yml"), "models/a.sql": "select 1"})
		neighbour.Dbt("parse")
		if call := verifyCommandLine(t.Context(), t, neighbour, nil, append([]string{"verify", "--clean"}, flags...)...); !strings.Contains(call.stdout, "Nothing to drop") {
			t.Errorf("--clean %s in another project:\n%s%s", flags, call.stdout, call.stderr)
		}
	}
	if status := p.Git("status", "--porcelain"); status != "" {
		t.Errorf("git sees the shadow:\n%s", status)
	}
	if folder, err := os.Stat(filepath.Dir(verify.ScratchPath(p.Database, "main_incrementalize"))); err != nil || folder.Mode().Perm() != 0o700 {
		t.Errorf("the shadow's folder is not private: %v, %v", folder, err)
	}
	if call := verifyCommandLine(t.Context(), t, p, nil, "verify", "--clean"); !strings.Contains(call.stdout, "incremental__fct_orders") {
		t.Fatalf("--clean kept the shadow:\n%s%s", call.stdout, call.stderr)
	}
	after := verifyState(t, p)
	after["raw.orders"] = before["raw.orders"]
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("the project changed (-before +after):\n%s", diff)
	}
}

func TestVerifyLeavesProductionAlone(t *testing.T) {
	p := verifyProject(t, "guarded")
	// Any rebuild of a production table would now show in its rows.
	p.Exec("insert into raw.orders values (100, 'open', '2024-03-01'); create schema busy; create table busy.theirs as select 1 as n; create schema spare")
	before := verifyState(t, p)
	unchanged := func(after string) {
		t.Helper()
		if diff := cmp.Diff(before, verifyState(t, p)); diff != "" {
			t.Fatalf("the project changed after %s (-before +after):\n%s", after, diff)
		}
	}

	results := verifyResults(t, p, exitFailed, "--select", "fct_orders", "self_logging", "--vars", "{status: open}", "--schema", "spare")
	verifyWant(t, results["fct_orders"], ledger.Verified, "the same 61 rows")
	verifyWant(t, results["self_logging"], ledger.Inconclusive, "verify refused to write to audit.log")
	unchanged("a whole run")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	call := verifyCommandLine(ctx, t, p, func(line string) {
		if strings.HasPrefix(line, "Incremental run 1") {
			// By then dbt is running, and the scratch schema is full.
			time.AfterFunc(time.Second, interrupt)
		}
	}, "verify", "--plain", "--ignore-roi", "--select", "fct_orders")
	if call.code != exitFailed || !strings.HasSuffix(call.stderr, "interrupted\n") {
		t.Errorf("exit code %d after an interrupt:\n%s", call.code, call.stderr)
	}
	unchanged("an interrupt")

	for _, c := range [][]string{
		{"holds theirs, which verify did not make", "--schema", "busy"},
		{"the project itself uses the schema", "--schema", "marts"},
		{"is not a plain name", "--schema", "a;b"},
		{"pass --dbt PATH", "--dbt", "absent"},
		{"leave out --offline", "--offline"},
		{"leave out --shadow", "--shadow", "--days", "3"},
	} {
		call := verifyCommandLine(t.Context(), t, p, nil, append([]string{"verify", "--plain", "--ignore-roi"}, c[1:]...)...)
		if call.code != exitFailed || !strings.Contains(call.stderr, c[0]) {
			t.Errorf("verify %s: exit code %d, want an error with %q:\n%s", c[1:], call.code, c[0], call.stderr)
		}
	}
	unchanged("the refusals")
}
