// Package manifest reads what dbt wrote and what dbt reads: the project file,
// the connection profile, manifest.json, run_results.json and catalog.json.
//
// [Locate] finds a project by dbt's own rules, [Load] reads its artifacts, and
// [Manifest.Select] applies dbt's selection syntax to them. Manifests from
// dbt 1.0 to dbt 2.0 all come out in the same shape.
//
// Nothing here writes a file, and everything loaded is safe for concurrent
// reading. Returned slices are shared: copy one before changing it.
package manifest
