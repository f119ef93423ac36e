package telemetry

import "time"

// CollectorOptions say whose builds a Collector looks for.
type CollectorOptions struct {
	// Adapter is the project's dbt adapter type. It decides how names are folded and compared.
	Adapter string
	Targets []Target
	// Since leaves out whatever started earlier.
	Since time.Time
	// Environment picks among the relations that a model was written to, by dbt target name, schema or
	// database.schema. When it is empty the costliest is taken.
	Environment string
}

// Collector attributes statements to models. It is not safe for concurrent use.
type Collector struct{}

// NewCollector returns an empty Collector.
func NewCollector(options CollectorOptions) *Collector { return &Collector{} }

// Add takes one statement of query history.
func (c *Collector) Add(s Statement) {}

// AddBuild takes a build that is already known to be the model's. An empty Relation means the target's own.
func (c *Collector) AddBuild(uniqueID string, b Build) {}

// Histories returns the history of every target, by unique id.
func (c *Collector) Histories() map[string]History { return nil }
