//go:build cgo

package fakesnowflake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/internal/testkit/warehousetest/emulator"
)

// ChunkRows is how many rows come with a query's answer, and how many are in each further chunk.
const ChunkRows = 500

var wireTypes = map[dialect.Class]string{
	dialect.Date: "date", dialect.Timestamp: "timestamp_ntz", dialect.ZonedTimestamp: "timestamp_tz",
	dialect.Integer: "fixed", dialect.Decimal: "fixed", dialect.Float: "real", dialect.Boolean: "boolean",
	dialect.String: "text", dialect.Other: "text", dialect.Unknown: "text",
}

// encode writes a result in Snowflake's JSON format.
func (s *Server) encode(id string, result emulator.Result) object {
	columns, classes := make([]object, len(result.Columns)), make([]dialect.Class, len(result.Columns))
	for i, name := range result.Columns {
		if strings.Contains(name, "(") { // an expression with no alias
			name = strings.ToUpper(name)
		}
		classes[i] = dialect.Classify(result.Types[i])
		columns[i] = object{"name": name, "type": wireTypes[classes[i]], "nullable": true}
	}
	rows := make([][]*string, len(result.Rows))
	for i, row := range result.Rows {
		rows[i] = make([]*string, len(row))
		for j, cell := range row {
			if !cell.Null {
				rows[i][j] = new(wireValue(cell.Text, classes[j]))
			}
		}
	}
	inline := min(len(rows), ChunkRows)
	return object{
		"queryId": id, "queryResultFormat": "json", "rowtype": columns, "total": len(rows),
		"rowset": rows[:inline], "chunks": s.store(rows[inline:]),
	}
}

// wireValue takes a value as a back end should report it, and returns it as Snowflake sends it.
func wireValue(text string, class dialect.Class) string {
	switch class {
	case dialect.Boolean:
		return map[string]string{"true": "1", "false": "0"}[text]
	case dialect.Float:
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return strconv.FormatFloat(number, 'g', -1, 64)
		}
	case dialect.Date:
		if t, err := time.Parse(time.DateOnly, text); err == nil {
			return strconv.FormatInt(t.Unix()/86400, 10)
		}
	case dialect.Timestamp, dialect.ZonedTimestamp:
		if t, err := time.Parse(time.DateTime, strings.TrimSuffix(text, "+00:00")); err == nil {
			text = fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond())
		}
		if class == dialect.ZonedTimestamp {
			text += " 1440" // the offset in minutes, plus a day
		}
	}
	return text
}

// store keeps rows for download, as Snowflake does in cloud storage.
func (s *Server) store(rows [][]*string) (links []object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for chunk := range slices.Chunk(rows, ChunkRows) {
		list, err := json.Marshal(chunk)
		if err != nil {
			s.t.Error(err)
			return nil
		}
		links = append(links, object{"url": fmt.Sprintf("%s/chunks/%d", s.URL, len(s.chunks)), "rowCount": len(chunk)})
		s.chunks = append(s.chunks, list[1:len(list)-1]) // a chunk has no outer brackets
	}
	return links
}

func (s *Server) chunk(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	chunks := s.chunks
	s.seen.Chunks++
	s.mu.Unlock()
	n, err := strconv.Atoi(r.PathValue("n"))
	if err != nil || n < 0 || n >= len(chunks) {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(chunks[n]) // the client may have hung up
}
