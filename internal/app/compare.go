package app

import (
	"context"
	"strings"

	"github.com/incrementalize/incrementalize/internal/check/compare"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/warehouse"
	"github.com/incrementalize/incrementalize/internal/warehouse/connect"
	"github.com/incrementalize/incrementalize/manifest"
)

// Compare compares two tables or two schemas through the project's connection. It needs no artifacts, but takes the
// tables' keys from the manifest when there is one.
func Compare(ctx context.Context, options Options, a, b string, how compare.Options) (*compare.Report, error) {
	located, err := manifest.Locate(options.LocateOptions)
	if err != nil {
		return nil, err
	}
	conn, d, err := connect.Dial(ctx, located, options.connecting())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defaults, err := connect.Defaults(located, d)
	if err != nil {
		return nil, err
	}
	if artifacts, err := manifest.Load(located); err == nil {
		project.HideEnvironment(options.Secrets, located, artifacts.Manifest)
		how.DeclaredKey = func(relation warehouse.Relation) []string {
			for _, node := range artifacts.Manifest.Nodes {
				if node.Kind == manifest.Model && strings.EqualFold(node.Alias, relation.Name) && len(node.Keys) > 0 {
					return node.Keys[0].Columns
				}
			}
			return nil
		}
	}
	return compare.Run(ctx, conn, d, a, b, compare.Defaults{Database: defaults.Database, Schema: defaults.Schema}, how)
}
