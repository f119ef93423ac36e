package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Limits on input. A file past one of them is refused with an error that says so.
const (
	// MaxArtifactBytes is the size of the largest manifest.json, run_results.json or catalog.json.
	MaxArtifactBytes int64 = 2 << 30
	// MaxYAMLBytes is the size of the largest dbt_project.yml or profiles.yml.
	MaxYAMLBytes int64 = 16 << 20
	// MaxDepth is how deeply values may nest in any of those files.
	MaxDepth = 200
)

// readText returns a file as UTF-8 without a byte order mark. Its errors leave
// the path to the caller.
func readText(path string, limit int64) ([]byte, error) {
	data, err := readBytes(path, limit)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if err != nil {
		return nil, err
	}
	return toUTF8(data)
}

func readBytes(path string, limit int64) ([]byte, error) {
	// Look before opening, because opening a named pipe blocks.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("is %s, over the limit of %s",
			humanize.IBytes(uint64(info.Size())), humanize.IBytes(uint64(limit)))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// toUTF8 undoes what Windows editors and shells do to text. It copies nothing
// that is UTF-8 already.
func toUTF8(data []byte) ([]byte, error) {
	switch {
	case len(data) < 2:
		return data, nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) {
		return charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return data, nil
}
