package connect

import (
	"context"
	"fmt"
	"strings"

	"github.com/incrementalize/incrementalize/internal/notice"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/telemetry"
)

// Connection is a command's one read-only connection, which opens on first use.
type Connection struct {
	project *manifest.Project
	// adapter is the one that the manifest was built for.
	adapter string
	options Options
	log     *notice.Log

	source telemetry.Source
	err    error
}

// New does not connect.
func New(project *manifest.Project, adapter string, options Options, log *notice.Log) *Connection {
	return &Connection{project: project, adapter: adapter, options: options, log: log}
}

// Over returns a connection that is already open, to a source that no profile need name.
func Over(source telemetry.Source) *Connection { return &Connection{source: source} }

// Open connects, or says again why it could not.
func (c *Connection) Open(ctx context.Context) (telemetry.Source, error) {
	if c.source != nil || c.err != nil {
		return c.source, c.err
	}
	if profile, err := c.project.Connection(); err == nil && !c.options.Offline && !strings.EqualFold(profile.Type, c.adapter) {
		c.err = fmt.Errorf("the manifest was built for %s, but the profile's target %q is %s; pass the --target that built it",
			c.adapter, profile.Target, profile.Type)
		return nil, c.err
	}
	if d, _ := dialect.For(c.adapter); !c.options.Offline {
		c.log.Progressf("Connecting to %s", d.Title)
	}
	c.source, _, c.err = Dial(ctx, c.project, c.options)
	return c.source, c.err
}

// Optional returns nil, after a warning, when there is no warehouse: every source of evidence is optional.
func (c *Connection) Optional(ctx context.Context) telemetry.Source {
	if c.options.Offline {
		return nil
	}
	source, err := c.Open(ctx)
	if err != nil && ctx.Err() == nil {
		c.log.Warnf("going on without the warehouse, so nothing is probed (--offline silences this): %v", err)
	}
	return source
}

// Current returns nil unless the connection has been opened.
func (c *Connection) Current() telemetry.Source { return c.source }

// Close closes the connection, if it is open. The next call that needs it opens it again.
func (c *Connection) Close() error {
	source := c.source
	c.source, c.err = nil, nil
	if source == nil {
		return nil
	}
	return source.Close()
}
