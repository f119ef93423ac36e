package pipeline_test

import (
	"testing"

	"github.com/incrementalize/incrementalize/internal/pipeline"
	"github.com/incrementalize/incrementalize/internal/projecttest"
)

func open(t testing.TB, project *projecttest.Project, options pipeline.Options) *pipeline.Workspace {
	t.Helper()
	options.ProjectDir, options.WorkDir = project.Dir, project.Dir
	options.Getenv = func(string) (string, bool) { return "", false }
	workspace, err := pipeline.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	return workspace
}

func scan(t testing.TB, project *projecttest.Project, options pipeline.Options) *pipeline.Scan {
	t.Helper()
	workspace := open(t, project, options)
	defer workspace.Close()
	result, err := workspace.Scan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result
}
