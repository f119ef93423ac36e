package tabular

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// byteOrderMark is left in the middle of a file that was joined from several.
const byteOrderMark = "\ufeff"

var binaryFormats = []struct{ magic, name string }{
	{"PK\x03\x04", "an Excel workbook or a zip archive"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook"},
	{"PAR1", "Parquet"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard"},
}

// openText undoes gzip, and reads UTF-16 where a byte order mark says so. Any other text is passed on as it is.
func openText(src io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(src, chunkSize)
	if startsWith(r, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w; copy or export the file again", err)
		}
		r = bufio.NewReader(unzipped)
	}
	for _, format := range binaryFormats {
		if startsWith(r, format.magic) {
			return nil, fmt.Errorf("the file is %s; save it as CSV or JSON, plain or gzipped", format.name)
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}

// startsWith ignores a failed read, which fails again when the rows are read.
func startsWith(r *bufio.Reader, magic string) bool {
	first, _ := r.Peek(len(magic))
	return bytes.Equal(first, []byte(magic))
}
