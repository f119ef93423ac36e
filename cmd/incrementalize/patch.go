package main

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/patchdir"
	"github.com/incrementalize/incrementalize/internal/pipeline"
	"github.com/incrementalize/incrementalize/internal/report"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

const (
	investigateFolder = "investigate"
	summaryFile       = "summary.md"
)

func patchCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:  "patch",
		Usage: "write each conversion as a patch file",
		Description: "Actionable patches go in DIR, the others in DIR/investigate, with a summary.md.\n" +
			"Apply one with `git apply` from the project's folder.\n\n" +
			"Examples:\n" +
			"  incrementalize patch\n" +
			"  incrementalize patch --select fct_orders --key order_id --out patches",
		Flags:  projectFlags(textOrJSON, &cli.StringFlag{Name: "out", DefaultText: "target/incrementalize", Usage: "write the patches to `DIR`"}),
		Action: env.patch,
	}
}

func (e *environment) patch(c *cli.Context) error {
	workspace, scan, err := e.scan(c)
	if err != nil {
		return err
	}
	dir := e.absolute(c.String("out"))
	if c.String("out") == "" {
		dir = filepath.Join(workspace.Project.TargetDir, "incrementalize")
	}
	var files []patchdir.File
	for _, r := range scan.Recommendations {
		if r.Patch == nil || r.Status == scoring.DoNotRecommend {
			continue
		}
		file := patchFile(r.Node, *r.Patch, string(r.Status))
		if r.Status == scoring.Investigate {
			file.Path = path.Join(investigateFolder, file.Path)
		}
		files = append(files, file)
	}
	var summary strings.Builder
	fmt.Fprintf(&summary, "<!-- %s, which replaces this file on each run. -->\n", patchdir.Mark)
	if err := report.Markdown(&summary, scan); err != nil {
		return err
	}
	all := append(slices.Clip(files), patchdir.File{Path: summaryFile, Content: summary.String()})
	if err := patchdir.Sync(dir, []string{".", investigateFolder}, all, notAFix); err != nil {
		return err
	}
	if c.String("format") == "json" {
		return report.JSON(e.stdout, scan)
	}
	e.listPatches(dir, files)
	return nil
}

// notAFix spares the patches that `audit` wrote to the same folder.
func notAFix(name string) bool { return !strings.HasSuffix(name, fixSuffix) }

// patchFile names a patch after its model's file. git ignores the line before the diff.
func patchFile(node *manifest.Node, patch rewrite.Patch, label string) patchdir.File {
	stem, _, _ := strings.Cut(path.Base(node.Path), ".sql")
	name := strings.Join(strings.Fields(printable(pipeline.Name(node))), " ")
	return patchdir.File{Path: stem + ".patch", Content: fmt.Sprintf("%s for %s (%s).\n\n%s", patchdir.Mark, name, label, patch.Diff())}
}

func (e *environment) listPatches(dir string, files []patchdir.File) {
	if len(files) == 0 {
		fmt.Fprintln(e.stdout, "No model has a patch. `incrementalize scan` says why, and --ignore-roi assesses the cheap ones too.")
		return
	}
	actionable := 0
	for _, file := range files {
		fmt.Fprintln(e.stdout, printable(e.shown(filepath.Join(dir, file.Path))))
		if path.Dir(file.Path) == "." {
			actionable++
		}
	}
	fmt.Fprintf(e.stdout, "\n%d actionable, %d to investigate. %s has the assumptions and the rollout.\n",
		actionable, len(files)-actionable, e.shown(filepath.Join(dir, summaryFile)))
	fmt.Fprintln(e.stdout, "Next: `git apply` a patch from the project's folder, or `incrementalize commit` to put them on a branch.")
}

func (e *environment) absolute(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(e.dir, name)
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}

// shown shortens a path that lies below the working directory.
func (e *environment) shown(name string) string {
	if relative, err := filepath.Rel(e.absolute("."), name); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return name
}
