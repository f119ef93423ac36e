package manifest

// responseFormats takes what can be trusted from each adapter's adapter_response. Redshift's
// count of a CREATE TABLE AS is unreliable, and DuckDB and Spark report nothing.
var responseFormats = map[string]func(r *Result, response value, config *Config){
	"snowflake": (*Result).decodeSnowflakeResponse,
	"bigquery":  (*Result).decodeBigQueryResponse,
	"postgres":  func(r *Result, response value, _ *Config) { r.Rows = response.get("rows_affected").count() },
}

func (r *Result) decodeResponse(adapter string, response value, config *Config) {
	if decode := responseFormats[adapter]; decode != nil {
		decode(r, response, config)
	} else if id := response.get("query_id").text(); id != "N/A" { // Databricks' job_id is a workflow, not a query
		r.QueryID = id
	}
}

func (r *Result) decodeBigQueryResponse(response value, _ *Config) {
	r.QueryID = response.get("job_id").text()
	r.BytesProcessed = response.get("bytes_processed").count()
	r.BytesBilled = response.get("bytes_billed").count()
	r.SlotMillis = response.get("slot_ms").count()
	if response.get("code").text() != "SCRIPT" {
		r.Rows = response.get("rows_affected").count()
	}
}

func (r *Result) decodeSnowflakeResponse(response value, config *Config) {
	inserted, _ := response.get("rows_inserted").amount()
	updated, _ := response.get("rows_updated").amount()
	written := int64(inserted + updated)
	if len(config.ClusterBy) > 0 && written == 0 {
		return // it may describe the ALTER that follows the CREATE of a clustered table
	}
	r.QueryID = response.get("query_id").text()
	affected := response.get("rows_affected").count()
	switch {
	case written > 0:
		r.Rows = &written // rows_affected leaves out a merge's updates
	case affected != nil && *affected != 1:
		r.Rows = affected // 1 counts the status message of a CREATE TABLE AS
	}
}
