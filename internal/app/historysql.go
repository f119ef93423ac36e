package app

import (
	"cmp"
	"fmt"

	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/warehouse/connect"
	"github.com/incrementalize/incrementalize/manifest"
)

// HistorySQL returns the query whose result --history reads. With no adapter named, it takes the project's.
func HistorySQL(options Options, adapter string, days int) (string, error) {
	var connection *manifest.Connection
	located, err := manifest.Locate(options.LocateOptions)
	if err != nil && adapter == "" {
		return "", fmt.Errorf("%w; or name the warehouse with --adapter", err)
	}
	if located != nil {
		connection, _ = located.Connection() // the manifest can name the adapter too
		s, err := project.ReadSettings(located)
		if err != nil {
			return "", err
		}
		if days == 0 {
			days = int(s.HistoryDays)
		}
	}
	if adapter == "" {
		if artifacts, err := manifest.Load(located); err == nil {
			adapter = artifacts.Manifest.Adapter
		} else if connection != nil {
			adapter = connection.Type
		} else {
			return "", fmt.Errorf("%w; or name the warehouse with --adapter", err)
		}
	}
	return connect.HistorySQL(adapter, connection, cmp.Or(days, project.DefaultHistoryDays))
}
