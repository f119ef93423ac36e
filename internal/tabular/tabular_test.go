package tabular

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// Rows of awkward text, many times the size of the window, come back as the standard library wrote them.
func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, ",", "\n", "\t", "é", `\`, "{", "]", "x", " y"}
	var want [][]string
	var records []map[string]string
	for range 30_000 {
		parts := []string{"1"}
		for range random.IntN(30) {
			parts = append(parts, pieces[random.IntN(len(pieces))])
		}
		cell := strings.Join(parts, "")
		want = append(want, []string{cell, cell[:1]})
		records = append(records, map[string]string{"a": cell, "b": cell[:1]})
	}
	var delimited strings.Builder
	if err := csv.NewWriter(&delimited).WriteAll(append([][]string{{"a", "b"}}, want...)); err != nil {
		t.Fatal(err)
	}
	wrapped, err := json.MarshalIndent(map[string][]map[string]string{"rows": records}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	for format, text := range map[string]string{"CSV": delimited.String(), "JSON": string(wrapped)} {
		r, err := NewReader(strings.NewReader(text), Options{
			IsHeader:   func(names []string) bool { return slices.Equal(names, []string{"a", "b"}) },
			Headerless: func([]string) []string { return nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		read := 0
		err = Each(r, func(row Row) error {
			if read == len(want) || !slices.Equal(row.Cells, want[read]) {
				t.Fatalf("%s row %d: got %q", format, read, row.Cells)
			}
			read++
			return nil
		})
		if err != nil || read != len(want) {
			t.Errorf("%s: read %d of %d rows: %v", format, read, len(want), err)
		}
	}
}

func TestEachReportsTheEarliestError(t *testing.T) {
	const rows = 200_000
	text := "a,b\n" + strings.Repeat("1,2\n", rows) + `3,"never closed`
	errRejected := errors.New("rejected")
	for rejectAt, want := range map[int]error{1: errRejected, rows: errRejected, rows + 1: errOpenQuote} {
		r, err := NewReader(strings.NewReader(text), Options{IsHeader: func(names []string) bool { return len(names) == 2 }})
		if err != nil {
			t.Fatal(err)
		}
		visited := 0
		err = Each(r, func(Row) error {
			if visited++; visited == rejectAt {
				return errRejected
			}
			return nil
		})
		if !errors.Is(err, want) || visited != min(rejectAt, rows) {
			t.Errorf("rejecting row %d: visited %d rows and got %v, want %v", rejectAt, visited, err, want)
		}
	}
}

func TestParseTime(t *testing.T) {
	want := time.Date(2024, time.January, 31, 18, 0, 0, 0, time.UTC)
	for _, cell := range []string{
		"2024-01-31T18:00:00Z", "2024-01-31 10:00:00.000 -0800", "2024-01-31 23:30:00+05:30", "2024-01-31 20:00:00+02",
		"2024-01-31 18:00:00.000000 UTC", "2024-01-31 13:00:00 EST", "2024-01-31 18:00", "2024-01-31 06:00:00 PM", "2024/1/31 18:00",
		"31.01.2024 18:00:00", "1/31/24 6:00\u202fPM", "31-Jan-2024 18:00", "January 31, 2024, 6:00 pm", "Wed, 31 Jan 2024 18:00:00 GMT",
		"45322.75", "45322,75", "1706724000", "1.706724E9", "1706724000000", "1706724000000000",
	} {
		if got, err := ParseTime(cell, 0); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v", cell, got, err)
		}
	}
	for cell, want := range map[string]error{
		"01/02/2024": ErrAmbiguousDate, "2024-02-30 00:00:00": ErrTime, "2024-01-31 25:00:00": ErrTime, "07:00.0": ErrTime,
		"12": ErrTime, "NaN": ErrTime, "31 Foo 2024": ErrTime, "2024-01-31 18:00:00 CST": ErrZone,
	} {
		if _, err := ParseTime(cell, 0); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", cell, err, want)
		}
	}
}

func TestParseNumber(t *testing.T) {
	for _, test := range []struct {
		cell  string
		whole bool
		mark  Mark
		want  float64
		err   error
	}{
		{cell: "4.2E+05", want: 420000}, {cell: "4,2E+05", want: 420000}, {cell: "0.925", want: 0.925}, {cell: "0,925", want: 0.925},
		{cell: "1,234.5", want: 1234.5}, {cell: "1.234,5", want: 1234.5}, {cell: "1\u00a0234,5", want: 1234.5},
		{cell: "12,34,567", want: 1234567}, {cell: "1.234", whole: true, want: 1234}, {cell: "1,234", whole: true, want: 1234},
		{cell: "1.234", mark: Point, want: 1.234}, {cell: "1.234", mark: Comma, want: 1234},
		{cell: "1.234", err: ErrAmbiguousNumber}, {cell: "420.000", whole: true, err: ErrAmbiguousNumber},
		{cell: "-5", err: ErrNumber}, {cell: "Inf", err: ErrNumber}, {cell: "1,2,3", err: ErrNumber}, {cell: ".", err: ErrNumber},
	} {
		if got, err := ParseNumber(test.cell, test.whole, test.mark); got != test.want || !errors.Is(err, test.err) {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
}
