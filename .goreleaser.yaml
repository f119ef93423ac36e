# Try it with: goreleaser release --snapshot --clean
version: 2
project_name: incrementalize

builds:
  # DuckDB is linked in with cgo, so this is built natively: run GoReleaser on x86-64 Linux. The binary needs
  # libstdc++, and a glibc at least as new as that machine's. Other systems use `go install`.
  - main: ./cmd/incrementalize
    env: [CGO_ENABLED=1]
    goos: [linux]
    goarch: [amd64]
    # minicore_disabled leaves out a native library that the Snowflake driver would unpack and load.
    tags: [minicore_disabled]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - README*
      - docs/*.md

checksum:
  name_template: checksums.txt

changelog:
  sort: asc
