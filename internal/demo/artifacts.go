package demo

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

const (
	manifestFile = "manifest.json"
	resultsFile  = "run_results.json"
	catalogFile  = "catalog.json"
)

// dbtTime matches a time as dbt writes it.
var dbtTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)

// artifactsAt returns what dbt wrote, by path, as if its run had been the given night's and begun at start.
func artifactsAt(start time.Time, night int) (map[string][]byte, error) {
	files := map[string][]byte{}
	var shift time.Duration
	var invocation string
	for _, name := range []string{manifestFile, resultsFile, catalogFile} {
		content, err := readArtifact(name)
		if err != nil {
			return nil, fmt.Errorf("the demo's %s is damaged: %w", name, err)
		}
		if name == manifestFile {
			metadata := gjson.GetBytes(content, "metadata")
			shift, invocation = start.Sub(metadata.Get("generated_at").Time()), metadata.Get("invocation_id").String()
		}
		content = dbtTime.ReplaceAllFunc(content, func(text []byte) []byte {
			moment, err := time.Parse(time.RFC3339Nano, string(text))
			if err != nil {
				return text
			}
			return moment.Add(shift).AppendFormat(nil, "2006-01-02T15:04:05.000000Z")
		})
		files[path.Join(targetDir, name)] = bytes.ReplaceAll(content, []byte(invocation), fmt.Appendf(nil, "00000000-0000-4000-8000-%012d", night))
	}
	return files, nil
}

func readArtifact(name string) ([]byte, error) {
	packed, err := embedded.ReadFile("artifacts/" + name + ".gz")
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
