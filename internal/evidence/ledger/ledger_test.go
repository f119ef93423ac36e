package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/incrementalize/incrementalize/internal/evidence/fingerprint"
)

const orders = "model.shop.orders"

// hourly is the fixture's record as the build of n hours later, each of which adds a row to its last day.
func hourly(n int) Record {
	r := fixtureRecord()
	later := time.Duration(n) * time.Hour
	r.BuildID, r.BuiltAt, r.Builds = fmt.Sprint("build-", n), r.BuiltAt.Add(later), r.Builds[1:]
	b, s := &r.Builds[0], r.Snapshot
	b.ID, b.Start, b.End = fmt.Sprint("query-", n), b.Start.Add(later), b.End.Add(later)
	s.Rows, s.Salt = s.Rows+int64(n), 7
	s.Times[0].Buckets[1].Rows += int64(n)
	return r
}

func timingOnly(r Record) Record {
	r.Snapshot = nil
	return r
}

// content is all that can be read of the fixture's model.
type content struct {
	Records  int
	Builds   []Build
	Evidence Evidence
	Last     *fingerprint.Snapshot
}

func contentOf(t *testing.T, l *Ledger) content {
	t.Helper()
	m, r := intact(t, l), fixtureRecord()
	e := m.Evidence(r.Relation, r.Definition)
	return content{m.Records, m.Builds(time.Time{}), e, m.LastSnapshot(e)}
}

func names(l *Ledger) []string {
	names, _ := list(l.modelDir(orders))
	return names
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func private(t *testing.T, l *Ledger) {
	t.Helper()
	ok(t, filepath.WalkDir(l.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && runtime.GOOS != "windows" && must(entry.Info()).Mode()&othersAccess != 0 {
			t.Errorf("others may use %s", path)
		}
		return err
	}))
}

func add(t *testing.T, l *Ledger, r Record) bool {
	t.Helper()
	added, err := l.Add(r)
	if err != nil {
		t.Fatal(err)
	}
	return added
}

func intact(t *testing.T, l *Ledger) *Model {
	t.Helper()
	m := l.Read(orders)
	if m.ReadAll(); m.Damage != nil {
		t.Fatal(m.Damage)
	}
	return m
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestReadingCreatesNothing(t *testing.T) {
	project := t.TempDir()
	l := Open(project)
	verdicts, damage := l.Verdicts(orders)
	equal(t, 0, len(must(l.Models()))+intact(t, l).Records+len(verdicts)+len(damage)+len(must(os.ReadDir(project))))
}

func TestAdd(t *testing.T) {
	l := Open(t.TempDir())
	bare, upgraded := timingOnly(hourly(1)), hourly(1)
	upgraded.Builds, upgraded.PredictedShare = nil, nil
	equal(t, []bool{true, false, true, false, false, true, false}, []bool{
		add(t, l, bare), add(t, l, bare), add(t, l, upgraded), add(t, l, upgraded), add(t, l, bare), add(t, l, timingOnly(hourly(0))), add(t, l, hourly(0)),
	})
	got := contentOf(t, l)
	equal(t, slices.Concat(hourly(0).Builds, bare.Builds), got.Builds)
	equal(t, upgraded.Snapshot, got.Last)
	equal(t, 2, got.Records)
	equal(t, "*\n", string(must(os.ReadFile(filepath.Join(l.dir, ".gitignore")))))
	private(t, l)
	if _, err := l.Add(Record{UniqueID: orders}); err == nil {
		t.Error("a record with no build was accepted")
	}
}

// withDelete takes a sampled unit out of a record's snapshot.
func withDelete(r Record) Record {
	r.Snapshot.Samples[0].Units = r.Snapshot.Samples[0].Units[1:]
	return r
}

func vanished(e Evidence) int64 {
	return e.Series.Replay(fingerprint.Filter{Anchor: "created", Stamp: "created", Unit: fixtureRecord().Snapshot.Samples[0].Unit}).Vanished
}

func TestEvidenceIsWhatEverySnapshotShowed(t *testing.T) {
	l := Open(t.TempDir())
	var want fingerprint.Series
	previous := hourly(0)
	add(t, l, previous)
	for n := 1; n <= 40; n++ {
		r := withDelete(hourly(n))
		r.BuiltAt = r.BuiltAt.AddDate(0, 0, 15*n) // far past what timings are kept for
		change, _ := fingerprint.Compare(*previous.Snapshot, *r.Snapshot)
		want.Add(change)
		add(t, l, r)
		previous = r
	}
	got := contentOf(t, l)
	equal(t, want, got.Evidence.Series)
	equal(t, 1, vanished(got.Evidence))
	equal(t, 1, len(snapshotKind.among(names(l))))
}

func TestEachRelationAndDefinitionHasItsOwnEvidence(t *testing.T) {
	l, first := Open(t.TempDir()), hourly(0)
	add(t, l, first)
	add(t, l, withDelete(hourly(1)))
	for n := 2; n < keptDefinitions+5; n++ {
		r := hourly(n)
		r.Relation.Schema, r.Definition = "dev", fmt.Sprint("edit ", n)
		add(t, l, r)
	}
	equal(t, []int{1 + keptDefinitions, 1 + keptSnapshots}, []int{len(evidenceKind.among(names(l))), len(snapshotKind.among(names(l)))})

	edited, renamed := hourly(50), hourly(51)
	edited.Definition = "edited"
	renamed.Definition, renamed.FormerDefinition = "renamed", first.Definition
	add(t, l, edited)
	add(t, l, renamed)
	for definition, want := range map[string]int64{first.Definition: 1, "edited": 0, "renamed": 1} {
		equal(t, want, vanished(intact(t, l).Evidence(first.Relation, definition)))
	}
}

func TestSnapshotsOfDifferentHashesAreNotCompared(t *testing.T) {
	l, other := Open(t.TempDir()), withDelete(hourly(1))
	other.Snapshot.Hash = "another"
	add(t, l, hourly(0))
	add(t, l, other)
	got := contentOf(t, l)
	equal(t, fingerprint.Series{}, got.Evidence.Series)
	equal(t, other.Snapshot, got.Last)
}

func TestTimings(t *testing.T) {
	const tenDays = 240
	l := Open(t.TempDir())
	var all []Build
	for n := -65; n <= 0; n++ {
		r := timingOnly(hourly(n * tenDays))
		all = append(all, r.Builds...)
		r.Builds = all[max(0, len(all)-25):] // as query history brings them again
		add(t, l, r)
	}
	kept := contentOf(t, l).Builds
	equal(t, all[len(all)-len(kept):], kept)
	if len(kept) <= 40 || len(kept) == len(all) {
		t.Errorf("of 650 days, %d builds are kept", len(kept))
	}

	m := l.Read(orders)
	if recent, whole := m.RecentBuilds(); whole || len(recent) < leastRecent || len(recent) > mostRecent {
		t.Errorf("%d builds are recent", len(recent))
	}
	equal(t, all[29:], m.Builds(all[30].Start))

	repeated, late, future := timingOnly(hourly(-38*tenDays)), timingOnly(hourly(-38*tenDays+1)), timingOnly(hourly(1e6))
	equal(t, []bool{false, true, false}, []bool{add(t, l, repeated), add(t, l, late), add(t, l, late)})
	equal(t, len(kept)+1, len(contentOf(t, l).Builds))

	l = Open(t.TempDir())
	today := int(time.Since(hourly(0).BuiltAt).Hours())
	for n := range mostRecent {
		future.Builds = append(future.Builds, hourly(today-n).Builds...)
	}
	add(t, l, future)
	equal(t, mostRecent+1, len(contentOf(t, l).Builds))
}

// writeFormat1 stores a record as format 1 did.
func writeFormat1(t *testing.T, l *Ledger, r Record) {
	t.Helper()
	w := wireRecord{
		UniqueID: r.UniqueID, Relation: wireRelation(r.Relation), BuildID: r.BuildID, BuiltAt: r.BuiltAt, Definition: r.Definition,
		Materialized: r.Materialized, Builds: wireTimingsOf(r.Builds)[0].Builds, Snapshot: wireSnapshotOf(r.Snapshot),
	}
	ok(t, os.MkdirAll(l.modelDir(orders), 0o700))
	ok(t, os.WriteFile(filepath.Join(l.modelDir(orders), r.BuildID+".record"), recordKind.wrap(must(zip(w))), 0o600))
}

func TestAMigrationMayBeCutShortAnywhere(t *testing.T) {
	const builds = 60
	l := Open(t.TempDir())
	restore := func(step int) {
		for n := 0; n < builds; n += step {
			r := hourly(n)
			if n > 0 {
				r = withDelete(r)
			}
			writeFormat1(t, l, r)
		}
	}
	restore(1)
	want := contentOf(t, l)
	equal(t, []int{builds, builds, builds - 1, 1}, []int{want.Records, len(want.Builds), want.Evidence.Series.Pairs, int(vanished(want.Evidence))})
	for _, interrupt := range []func(){
		func() {},
		func() { restore(1) }, // before the first removal
		func() { restore(7) },
		func() { restore(1); ok(t, os.Remove(filepath.Join(l.modelDir(orders), newestName))) }, // before the last write
	} {
		interrupt()
		equal(t, want, contentOf(t, l))
		ok(t, l.Migrate(orders))
		equal(t, want, contentOf(t, l))
		equal(t, nil, append(recordKind.among(names(l)), snapshotKind.among(names(l))...))
	}
}

func TestDamageIsNamedAndKept(t *testing.T) {
	whole := Open(t.TempDir())
	for n := range mostRecent + 1 {
		add(t, whole, hourly(n))
	}
	writeFormat1(t, whole, hourly(0))
	spoilers := map[string]func(kind, []byte) []byte{
		"does not start as":  func(kind, []byte) []byte { return nil },
		"cut short":          func(_ kind, b []byte) []byte { return b[:len(b)-1] },
		"checksum":           func(_ kind, b []byte) []byte { b[len(b)-20]++; return b },
		"content is damaged": func(k kind, _ []byte) []byte { return k.wrap([]byte("x")) },
		"newer format":       func(k kind, _ []byte) []byte { return kind{k.name, k.version + 1}.wrap(nil) },
	}
	for _, k := range []kind{newestKind, timingsKind, evidenceKind, snapshotKind, recordKind} {
		for want, spoil := range spoilers {
			t.Run(k.name+"/"+want, func(t *testing.T) {
				l := Open(t.TempDir())
				ok(t, os.CopyFS(l.dir, os.DirFS(whole.dir)))
				path := filepath.Join(l.modelDir(orders), append(k.among(names(l)), newestName)[0])
				spoilt := spoil(k, must(os.ReadFile(path)))
				ok(t, os.WriteFile(path, spoilt, 0o600))
				m := l.Read(orders)
				if m.ReadAll(); len(m.Damage) != 1 || m.Damage[0].Path != path || !strings.Contains(m.Damage[0].String(), want) {
					t.Fatalf("damage: %v", m.Damage)
				}

				next := hourly(100)
				for n := range mostRecent {
					next.Builds = append(next.Builds, hourly(50+n).Builds...)
				}
				// What a later version may still need is not written around.
				refused := want == "newer format" && k != snapshotKind && k != recordKind
				if added, err := l.Add(next); added == refused || errors.Is(err, ErrNewerFormat) != refused {
					t.Errorf("added %t, with the error %v", added, err)
				}
				if !slices.ContainsFunc(names(l), func(name string) bool {
					return bytes.Equal(spoilt, must(os.ReadFile(filepath.Join(l.modelDir(orders), name))))
				}) {
					t.Errorf("the file is gone from %v", names(l))
				}
			})
		}
	}
}

func TestStoringABuildReadsNoOlderMonth(t *testing.T) {
	l, r := Open(t.TempDir()), timingOnly(hourly(0))
	for n := -2000; n < 0; n++ {
		r.Builds = append(r.Builds, hourly(n).Builds...)
	}
	add(t, l, r)
	for _, name := range timingsKind.among(names(l)) {
		ok(t, os.WriteFile(filepath.Join(l.modelDir(orders), name), nil, 0o600))
	}
	m := l.Read(orders)
	r.BuildID, r.BuiltAt, r.Builds = "next", hourly(1).BuiltAt, append(r.Builds, hourly(1).Builds...)
	if !m.add(r) || m.save(r.BuiltAt) != nil || m.Damage != nil || len(m.recent) != leastRecent+1 {
		t.Errorf("%d builds are recent, and these were read: %v", len(m.recent), m.Damage)
	}
}

func TestNonsenseIsDamage(t *testing.T) {
	snapshot := wireSnapshotOf(fixtureRecord().Snapshot)
	snapshot.Samples[0].Units = snapshot.Samples[0].Units[:9]
	_, packing := snapshot.snapshot()
	_, record := wireRecord{}.record()
	_, newest := wireNewest{}.checked()
	_, trial := wireEvidence{Snapshots: 1, BuildID: "1", Trials: []wireTrial{{Write: "append"}}}.evidence()
	for got, want := range map[*error]error{&packing: errPacking, &record: errIncomplete, &newest: errIncomplete, &trial: errTrial} {
		if !errors.Is(*got, want) {
			t.Errorf("got %v, want %v", *got, want)
		}
	}
}

func TestAnyUniqueIDHasItsOwnSafeFolder(t *testing.T) {
	long := "model." + strings.Repeat("é", 200)
	ids := []string{orders, "model.shop.Orders", "..", "../../x", `a\b:c*?"<>| `, "con", "nul.x", "x.", "%41", "a~b", "\x00", long, long + "2"}
	l, safe := Open(t.TempDir()), regexp.MustCompile(`^[a-z0-9_%-]([a-z0-9_.%~-]{0,98}[a-z0-9_-])?$`)
	for _, id := range ids {
		r := hourly(0)
		r.UniqueID = id
		add(t, l, r)
		equal(t, r.Builds, l.Read(id).Builds(time.Time{}))
		if name := folderName(id); !safe.MatchString(name) || device.MatchString(name) {
			t.Errorf("%q is kept in %q", id, name)
		}
	}
	equal(t, slices.Sorted(slices.Values(ids)), must(l.Models()))
}

func TestVerdicts(t *testing.T) {
	l, diverged := Open(t.TempDir()), fixtureVerdict()
	all := []Verdict{diverged, diverged}
	for i := range keptVerdicts + 2 {
		all = append(all, Verdict{UniqueID: orders, Outcome: Verified, At: diverged.At.AddDate(0, 0, i+1)})
	}
	for _, verdict := range all {
		if err := l.AddVerdict(verdict); err != nil {
			t.Fatal(err)
		}
	}
	got, _ := l.Verdicts(orders)
	equal(t, append([]Verdict{diverged}, all[4:]...), got)
	if err := l.AddVerdict(Verdict{UniqueID: orders, At: diverged.At, Outcome: "fine"}); err == nil {
		t.Error("an unknown outcome was accepted")
	}
}
