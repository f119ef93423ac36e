//go:build !cgo

package app_test

import (
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/testkit/projecttest"
)

// execute needs DuckDB, which needs cgo.
func execute(*testing.T, *projecttest.Project, *project.Project, *txtar.Archive, []*assess.Recommendation) {
}
