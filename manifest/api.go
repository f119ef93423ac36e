package manifest

import (
	"errors"
	"time"
)

// Limits on input.
const (
	MaxArtifactBytes = 2 << 30
	MaxYAMLBytes     = 16 << 20
	MaxDepth         = 200
)

// ErrNoProfile means that there is no profile to connect with.
var ErrNoProfile = errors.New("no dbt profile")

// LocateOptions are dbt's own flags. Empty means not given.
type LocateOptions struct {
	ProjectDir, TargetPath, ProfilesDir, Profile, Target, Vars string
	WorkDir                                                    string
	Getenv                                                     func(string) (string, bool)
}

// Project is a dbt project on disk. Dir and TargetDir are absolute.
type Project struct{ Dir, TargetDir, Name string }

// Connection is the selected output of profiles.yml.
type Connection struct{ Profile, Target, Type, Dir string }

// Artifacts are the files in the target folder.
type Artifacts struct {
	Manifest *Manifest
	Results  *RunResults
	Catalog  *Catalog
	Notes    []string
}

// Manifest is manifest.json.
type Manifest struct {
	Adapter, DbtVersion, ProjectName, InvocationID string
	GeneratedAt                                    time.Time
	Nodes                                          []*Node
	HasOperations                                  bool
}

// RunResults is run_results.json.
type RunResults struct {
	InvocationID, Command string
	GeneratedAt           time.Time
	Results               []Result
}

// Result is one successful build.
type Result struct {
	UniqueID                                      string
	Start, End                                    time.Time
	Seconds                                       float64
	QueryID                                       string
	Rows, BytesProcessed, BytesBilled, SlotMillis *int64
	RelationName                                  string
}

// Catalog is catalog.json. A nil Catalog has no tables.
type Catalog struct{}

// CatalogTable is one relation of the catalog.
type CatalogTable struct {
	Columns     []Column
	Rows, Bytes *int64
}

// Selection is a set of nodes. Unmatched lists the include terms that matched nothing.
type Selection struct{ Unmatched []string }

var errPending = errors.ErrUnsupported

func Locate(LocateOptions) (*Project, error)                             { return nil, errPending }
func (p *Project) Number(name string, fallback float64) (float64, error) { return 0, errPending }
func (p *Project) Path(relative string) (string, error)                  { return "", errPending }
func (p *Project) Connection() (*Connection, error)                      { return nil, errPending }
func (c *Connection) Decode(into any) error                              { return errPending }
func Load(*Project) (*Artifacts, error)                                  { return nil, errPending }
func (m *Manifest) Node(id string) *Node                                 { return nil }
func (m *Manifest) Children(id string) []*Node                           { return nil }
func (m *Manifest) Macro(id string) *Macro                               { return nil }
func (m *Manifest) Select(include, exclude []string) (*Selection, error) { return nil, errPending }
func (s *Selection) Has(id string) bool                                  { return false }
func (c *Catalog) Table(id string) *CatalogTable                         { return nil }
