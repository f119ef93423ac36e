package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

// A format is one kind of artifact.
type format struct {
	file     string
	schema   string // its name in metadata.dbt_schema_version
	versions []int
	body     string // the section that it cannot do without
	remedy   string
}

var (
	manifestFormat = format{
		file: "manifest.json", schema: "manifest", body: "nodes",
		versions: []int{4, 5, 6, 7, 8, 9, 10, 11, 12, 20}, // early Fusion called v12 "v20"
		remedy:   "run `dbt build` or `dbt compile` to write it, or point --target-path at the folder that has it",
	}
	resultsFormat = format{
		file: "run_results.json", schema: "run-results", body: "results",
		versions: []int{4, 5, 6},
		remedy:   "run `dbt build` to write it again, or delete it to go without timings",
	}
	catalogFormat = format{
		file: "catalog.json", schema: "catalog", body: "nodes",
		versions: []int{1},
		remedy:   "run `dbt docs generate` to write it again, or delete it to go without column types",
	}
)

// A document is an artifact split two levels deep.
type document struct {
	text     string
	sections map[string]section
}

// A section is a top-level value, with its members if it is an object.
type section struct {
	whole   value
	entries []entry
}

type entry struct {
	id   string
	body value
}

func (d *document) metadata(key string) value { return d.sections["metadata"].whole.get(key) }

// readArtifact reads the file of format f in dir, and returns what decode makes of it.
func readArtifact[T any](dir string, f format, decode func(*document) *T) (*T, error) {
	path := filepath.Join(dir, f.file)
	artifact, err := decodeFile(path, f, decode)
	if errors.Is(err, fs.ErrNotExist) {
		err = fs.ErrNotExist // the same words on every system
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %s", path, err, f.remedy)
	}
	return artifact, nil
}

func decodeFile[T any](path string, f format, decode func(*document) *T) (*T, error) {
	data, err := readText(path, MaxArtifactBytes)
	if err != nil {
		return nil, err
	}
	// Every string decoded shares data. Only value.consume writes to it again.
	doc, err := outline(unsafe.String(unsafe.SliceData(data), len(data)))
	if err != nil {
		return nil, err
	}
	// Validating takes about as long as decoding, so the two run side by side.
	var validation errgroup.Group
	validation.Go(func() error { return checkSyntax(doc.text) })
	var artifact *T
	if err = f.check(doc); err == nil {
		artifact = decode(doc)
	}
	if syntaxErr := validation.Wait(); syntaxErr != nil {
		return nil, syntaxErr
	}
	return artifact, err
}

// outline splits text in one pass, and bounds its depth for gjson.Valid, which recurses.
func outline(text string) (*document, error) {
	doc := &document{text: text, sections: map[string]section{}}
	s := scanner{text: text}
	if s.peek() == 0 {
		return nil, errors.New("is empty")
	}
	if !s.enter('{') {
		return nil, errors.New("is not a JSON object, so dbt did not write it")
	}
	for s.more() {
		name := s.next().text()
		doc.sections[name] = scanSection(&s)
	}
	const outlineDepth = 2
	if s.deepest+outlineDepth > MaxDepth {
		return nil, fmt.Errorf("nests values deeper than the limit of %d levels", MaxDepth)
	}
	return doc, nil
}

func scanSection(s *scanner) section {
	if !s.enter('{') {
		return section{whole: s.next()}
	}
	start := s.pos - 1
	var entries []entry
	for s.more() {
		entries = append(entries, entry{id: s.next().text(), body: s.next()})
	}
	return section{whole: value(s.text[start:s.pos]), entries: entries}
}

func checkSyntax(text string) error {
	if gjson.Valid(text) {
		return nil
	}
	// The slower standard parser says what is wrong, and where.
	data := zeroNonFinite(strings.TrimRight(text, " \t\r\n"))
	if json.Valid(data) {
		return nil
	}
	// If nothing is wrong before a byte added at the end, the rest is missing.
	err := json.Unmarshal(append(data, 0), &struct{}{})
	syntaxErr, ok := errors.AsType[*json.SyntaxError](err)
	switch {
	case !ok:
		return err
	case syntaxErr.Offset > int64(len(data)):
		return errors.New("is cut short, as if dbt was stopped while writing it")
	}
	line := 1 + strings.Count(text[:syntaxErr.Offset], "\n")
	return fmt.Errorf("is not valid JSON at line %d, byte %d: %w", line, syntaxErr.Offset, err)
}

// zeroNonFinite copies text with 0 for NaN and Infinity, which are not JSON but
// which Python writes for YAML's .nan and .inf. Offsets do not move.
func zeroNonFinite(text string) []byte {
	data := []byte(text)
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			i = stringEnd(text, i) - 1
		case strings.HasPrefix(text[i:], "NaN"):
			copy(data[i:], "0  ")
		case strings.HasPrefix(text[i:], "Infinity"):
			copy(data[i:], "0       ")
		}
	}
	return data
}

var schemaURL = regexp.MustCompile(`([\w-]+)/v(\d{1,4})(?:\.json|/index\.html)?$`)

// check reports a document of another kind or version than f.
func (f format) check(doc *document) error {
	match := schemaURL.FindStringSubmatch(doc.metadata("dbt_schema_version").text())
	if match == nil {
		return errors.New("has no metadata.dbt_schema_version, so dbt did not write it")
	}
	version, _ := strconv.Atoi(match[2]) // the pattern allows only digits
	body := doc.sections[f.body].whole
	switch {
	case strings.ReplaceAll(match[1], "_", "-") != f.schema:
		return fmt.Errorf("is a dbt %s file, not a %s file", match[1], f.schema)
	case version < f.versions[0]:
		return fmt.Errorf("has schema v%d, from before dbt 1.0, so dbt needs upgrading", version)
	case !slices.Contains(f.versions, version):
		return fmt.Errorf("has schema v%d, which needs a newer incrementalize or a dbt from 1.0 to 2.0", version)
	case !body.isObject() && !body.isArray():
		return fmt.Errorf("has no %q section", f.body)
	}
	return nil
}
