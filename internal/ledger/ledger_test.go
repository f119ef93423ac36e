package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const orders = "model.shop.orders"

// nth is the fixture's record as the build of n days later.
func nth(n int) Record {
	r := fixtureRecord()
	r.BuildID, r.BuiltAt = fmt.Sprint("build-", n), r.BuiltAt.AddDate(0, 0, n)
	return r
}

func add(t *testing.T, l *Ledger, r Record) bool {
	t.Helper()
	added, err := l.Add(r)
	if err != nil {
		t.Fatal(err)
	}
	return added
}

func intact(t *testing.T, l *Ledger) []Record {
	t.Helper()
	records, damage := l.Records(orders)
	if damage != nil {
		t.Fatal(damage)
	}
	return records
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
	equal(t, 0, len(must(l.Models()))+len(intact(t, l))+len(verdicts)+len(damage)+len(must(os.ReadDir(project))))
}

func TestAdd(t *testing.T) {
	l := Open(t.TempDir())
	bare := nth(1)
	bare.Snapshot = nil
	upgraded := nth(1)
	upgraded.Builds, upgraded.PredictedShare = nil, nil
	equal(t, []bool{true, false, true, false, false, true},
		[]bool{add(t, l, bare), add(t, l, bare), add(t, l, upgraded), add(t, l, upgraded), add(t, l, bare), add(t, l, nth(0))})
	equal(t, []Record{nth(0), nth(1)}, intact(t, l))
	equal(t, "*\n", string(must(os.ReadFile(filepath.Join(l.dir, ".gitignore")))))
	if _, err := l.Add(Record{UniqueID: orders}); err == nil {
		t.Error("a record with no build was accepted")
	}
}

func TestSnapshotsOfOtherDefinitionsAndRelationsAreLeftOut(t *testing.T) {
	records := []Record{nth(0), nth(1), nth(2), nth(3), nth(4)}
	records[0].Definition, records[1].Relation.Schema, records[2].Snapshot = "older", "dev", nil
	equal(t, 2, len(Snapshots(records, records[4].Relation, records[4].Definition)))
}

func TestPruning(t *testing.T) {
	l := Open(t.TempDir())
	for n := -450; n <= 0; n += 10 {
		add(t, l, nth(n))
	}
	records := intact(t, l)
	equal(t, 41, len(records))
	equal(t, "build--400", records[0].BuildID)
	equal(t, 11, slices.IndexFunc(records, func(r Record) bool { return r.Snapshot != nil }))
	equal(t, nth(0).Builds, records[0].Builds)

	add(t, l, nth(100_000))
	if n := len(intact(t, l)); n < keptSnapshots {
		t.Errorf("a record from the future left only %d", n)
	}
}

func TestALongHistoryLosesItsOldestBuilds(t *testing.T) {
	l, r := Open(t.TempDir()), nth(0)
	r.Builds = nil
	for i := range 10_000 {
		r.Builds = append(r.Builds, Build{ID: shortHash(fmt.Sprint(i), 32), Start: r.BuiltAt.Add(-time.Duration(i) * time.Minute)})
	}
	add(t, l, r)
	kept := intact(t, l)[0].Builds
	if len(kept) < 1000 || len(kept) == len(r.Builds) || kept[len(kept)-1].ID != r.Builds[0].ID {
		t.Errorf("kept %d builds, the last from %v", len(kept), kept[len(kept)-1].Start)
	}
}

func TestDamageIsNamedAndLeftAlone(t *testing.T) {
	for want, spoil := range map[string]func([]byte) []byte{
		"does not start as":  func([]byte) []byte { return nil },
		"cut short":          func(b []byte) []byte { return b[:len(b)-1] },
		"checksum":           func(b []byte) []byte { b[len(b)/2]++; return b },
		"newer format":       func(b []byte) []byte { return bytes.Replace(b, []byte(" 1 "), []byte(" 2 "), 1) },
		"content is damaged": func([]byte) []byte { return []byte(header(recordKind, []byte("x")) + "\nx") },
		"which model":        func([]byte) []byte { return must(encode(recordKind, wireRecord{})) },
		"packed numbers": func([]byte) []byte {
			w := wireRecordOf(nth(0))
			w.Snapshot.Samples[0].Units = w.Snapshot.Samples[0].Units[:9]
			return must(encode(recordKind, w))
		},
	} {
		t.Run(want, func(t *testing.T) {
			l := Open(t.TempDir())
			add(t, l, nth(0))
			files, _ := readRecords(l.modelDir(orders))
			path := files[0].path
			spoilt := spoil(must(os.ReadFile(path)))
			if err := os.WriteFile(path, spoilt, 0o666); err != nil {
				t.Fatal(err)
			}
			equal(t, true, add(t, l, nth(0)))
			equal(t, false, add(t, l, nth(0)))
			records, damage := l.Records(orders)
			equal(t, []Record{nth(0)}, records)
			if len(damage) != 1 || damage[0].Path != path || !strings.Contains(damage[0].String(), want) {
				t.Fatalf("damage: %v", damage)
			}
			equal(t, want == "newer format", errors.Is(damage[0].Err, ErrNewerFormat))
			equal(t, string(spoilt), string(must(os.ReadFile(path))))
		})
	}
}

func TestAnyUniqueIDHasItsOwnSafeFolder(t *testing.T) {
	long := "model." + strings.Repeat("é", 200)
	ids := []string{orders, "model.shop.Orders", "..", "../../x", `a\b:c*?"<>| `, "con", "nul.x", "x.", "%41", "a~b", "\x00", long, long + "2"}
	l, safe := Open(t.TempDir()), regexp.MustCompile(`^[a-z0-9_%-]([a-z0-9_.%~-]{0,98}[a-z0-9_-])?$`)
	for _, id := range ids {
		r := nth(0)
		r.UniqueID = id
		add(t, l, r)
		records, _ := l.Records(id)
		equal(t, []Record{r}, records)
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
