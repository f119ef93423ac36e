package ledger

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// MaxFileBytes bounds a record or a verdict on disk.
const MaxFileBytes = 199_000

const (
	magic   = "incrementalize-ledger"
	version = 1
	// maxJSONBytes bounds what a file may expand to.
	maxJSONBytes = 16 << 20
)

// ErrNewerFormat is the Err of a Damage for a file that a later version wrote.
var ErrNewerFormat = errors.New("it was written in a newer format; upgrade incrementalize to read it")

var errTooLarge = fmt.Errorf("it would take more than %d bytes", MaxFileBytes)

// kind is what a file holds.
type kind string

const (
	recordKind  kind = "record"
	verdictKind kind = "verdict"
)

func (k kind) extension() string { return "." + string(k) }

func header(k kind, body []byte) string {
	return fmt.Sprintf("%s %d %s sha256:%x", magic, version, k, sha256.Sum256(body))
}

// encode returns a header line followed by gzipped JSON.
func encode[Wire any](k kind, wire Wire) ([]byte, error) {
	text, err := json.Marshal(wire)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	zip := gzip.NewWriter(&body)
	if _, err := zip.Write(text); err != nil {
		return nil, err
	}
	if err := zip.Close(); err != nil {
		return nil, err
	}
	data := append([]byte(header(k, body.Bytes())+"\n"), body.Bytes()...)
	if len(data) > MaxFileBytes || len(text) > maxJSONBytes {
		return nil, errTooLarge
	}
	return data, nil
}

func decodeFile[Wire any](path string, k kind, wire *Wire) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	if err != nil {
		return err
	}
	line, body, _ := bytes.Cut(data, []byte("\n"))
	if err := checkHeader(string(line), k, body); err != nil {
		return err
	}
	zip, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(zip, maxJSONBytes)).Decode(wire)
	}
	if err != nil {
		return fmt.Errorf("its content is damaged: %w", err)
	}
	return nil
}

func checkHeader(line string, k kind, body []byte) error {
	fields := strings.Fields(line)
	if len(fields) < 2 || fields[0] != magic {
		return errors.New("it does not start as a ledger file does")
	}
	if n, err := strconv.Atoi(fields[1]); err == nil && n > version {
		return ErrNewerFormat
	}
	if line != header(k, body) {
		return errors.New("its checksum does not match, so it was cut short or changed")
	}
	return nil
}
