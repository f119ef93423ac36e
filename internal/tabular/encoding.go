package tabular

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

var binaryFormats = []struct{ magic, name string }{
	{"PK\x03\x04", "an Excel workbook or a zip archive"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook"},
	{"PAR1", "Parquet"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard"},
}

// decode undoes gzip and wide encodings, and drops a byte-order mark.
func decode(src io.Reader) (io.Reader, error) {
	r := bufio.NewReader(src)
	if bytes.HasPrefix(head(r), []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w; copy or export the file again", err)
		}
		r = bufio.NewReader(unzipped)
	}
	for _, format := range binaryFormats {
		if bytes.HasPrefix(head(r), []byte(format.magic)) {
			return nil, fmt.Errorf("the file is %s; save it as CSV or JSON, plain or gzipped", format.name)
		}
	}
	if wide := wideEncoding(string(head(r))); wide != nil {
		r = bufio.NewReader(wide.NewDecoder().Reader(r))
	}
	if bytes.HasPrefix(head(r), []byte(byteOrderMark)) {
		_, _ = r.Discard(len(byteOrderMark)) // these bytes are buffered
	}
	return r, nil
}

// head returns the first four bytes, or as many as there are. A failed read fails again when the rows are read.
func head(r *bufio.Reader) []byte {
	first, _ := r.Peek(4)
	return first
}

func wideEncoding(head string) encoding.Encoding {
	head += "...."
	switch {
	case head[:4] == "\xff\xfe\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head[:4] == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head[:2] == "\xff\xfe", head[1] == 0 && head[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case head[:2] == "\xfe\xff", head[0] == 0 && head[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// toUTF8 reads each byte that is not part of a UTF-8 character as Windows-1252.
func toUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(text[0])
		}
		b.WriteRune(r)
		text = text[size:]
	}
	return b.String()
}
