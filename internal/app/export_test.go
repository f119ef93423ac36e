package app

import "github.com/incrementalize/incrementalize/telemetry"

// Use gives the workspace a connection that no profile could name, such as one to a fake.
func (w *Workspace) Use(conn telemetry.Source) { w.warehouse = conn }
