# audit reads target/manifest.json, so run `dbt compile` before committing. See docs/ci.md.
- id: incrementalize-audit
  name: audit incremental dbt models
  description: Fails when an incremental model would lose or duplicate rows. Builds incrementalize with Go and a C compiler.
  entry: incrementalize audit --offline
  language: golang
  files: \.(sql|ya?ml)$
  pass_filenames: false

- id: incrementalize-audit-system
  name: audit incremental dbt models
  description: The same check, with the incrementalize that is on PATH.
  entry: incrementalize audit --offline
  language: system
  files: \.(sql|ya?ml)$
  pass_filenames: false
