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

func readAll(text string) (rows [][]string, err error) {
	r, err := NewReader(strings.NewReader(text), Options{
		IsHeader:   func(names []string) bool { return slices.Equal(names, []string{"a", "b"}) },
		Headerless: func([]string) []string { return nil },
	})
	if err != nil {
		return nil, err
	}
	err = Each(r, func(row Row) error {
		rows = append(rows, slices.Clone(row.Cells))
		return nil
	})
	return rows, err
}

// These are the ordinary files for which the package splits records itself.
func TestBeyondEncodingCSV(t *testing.T) {
	want := []string{"", "x, y"}
	for name, file := range map[string]struct {
		text      string
		separator rune
	}{
		"Excel's CSV (Macintosh)": {"a,b\r,\"x, y\"\r", ','},
		"aligned by hand":         {"a,b\n, \"x, y\" \n", ','},
		"tabs and padding":        {"a\tb\n\t \"x, y\"\n", '\t'},
	} {
		if rows, err := readAll(file.text); err != nil || len(rows) != 1 || !slices.Equal(rows[0], want) {
			t.Errorf("%s: got %q, %v", name, rows, err)
		}
		for settings := range 4 {
			standard := csv.NewReader(strings.NewReader(file.text))
			standard.Comma, standard.LazyQuotes, standard.TrimLeadingSpace = file.separator, settings&1 > 0, settings&2 > 0
			if rows, err := standard.ReadAll(); err == nil && len(rows) == 2 && slices.Equal(rows[1], want) {
				t.Errorf("%s: encoding/csv reads it", name)
			}
		}
	}
}

func TestWideRecordKeepsFewCells(t *testing.T) {
	commas := strings.Repeat(",", 1<<20)
	if cells, size, err := splitRecord(nil, commas, ',', true); len(cells) != maxColumns || size != len(commas) || err != nil {
		t.Errorf("kept %d cells of %d bytes: %v", len(cells), size, err)
	}
	if rows, err := readAll("a,b\n1,2" + commas + "\n" + commas); err != nil || len(rows) != 1 {
		t.Errorf("with empty cells: got %q, %v", rows, err)
	}
	if _, err := readAll("a,b\n1,2" + commas + "3\n"); !errors.Is(err, errTooWide) {
		t.Errorf("with a value past the limit: got %v", err)
	}
}

// BenchmarkWideRecord reads a row of 30 MiB of commas, which gzip makes 30 KB.
func BenchmarkWideRecord(b *testing.B) {
	text := "a,b\n" + strings.Repeat(",", 30<<20) + "\n"
	b.Run("tabular", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := readAll(text); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("encoding-csv", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := csv.NewReader(strings.NewReader(text)).ReadAll(); !errors.Is(err, csv.ErrFieldCount) {
				b.Fatal(err)
			}
		}
	})
}
