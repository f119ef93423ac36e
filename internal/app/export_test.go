package app

import "github.com/incrementalize/incrementalize/telemetry"

// Use lends the commands a connection that no profile could name, such as one to a fake.
func (o *Options) Use(conn telemetry.Source) { o.source = lent{conn} }

type lent struct{ telemetry.Source }

func (lent) Close() error { return nil }
