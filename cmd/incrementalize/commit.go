package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/incrementalize/incrementalize/internal/git"
	"github.com/incrementalize/incrementalize/internal/ledger"
	"github.com/incrementalize/incrementalize/internal/pipeline"
	"github.com/incrementalize/incrementalize/internal/report"
	"github.com/incrementalize/incrementalize/scoring"
)

const defaultBranch = "incrementalize"

func commitCommand(env *environment) *cli.Command {
	return &cli.Command{
		Name:  "commit",
		Usage: "put the conversions on a new branch, one commit each",
		Description: "The branch starts from HEAD. The checkout, the index and the remote are left alone.\n\n" +
			"Examples:\n" +
			"  incrementalize commit\n" +
			"  incrementalize commit --branch incremental-marts --require-verified",
		Flags: projectFlags(textOrJSON,
			&cli.StringFlag{Name: "branch", DefaultText: defaultBranch + ", numbered if taken", Usage: "create the branch `NAME`"},
			&cli.BoolFlag{Name: "include-investigate", Usage: "also commit the patches that have open risks"},
			&cli.BoolFlag{Name: "require-verified", Usage: "commit only the patches that verify has passed"},
		),
		Action: env.commit,
	}
}

type commitJSON struct {
	SchemaVersion int               `json:"schema_version"`
	Branch        *string           `json:"branch"`
	Commits       []commitEntryJSON `json:"commits"`
	Skipped       []commitEntryJSON `json:"skipped"`
}

type commitEntryJSON struct {
	Model  string `json:"model"`
	Hash   string `json:"hash,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (e *environment) commit(c *cli.Context) error {
	workspace, scan, err := e.scan(c)
	if err != nil {
		return err
	}
	chosen, nextStep := choosePatches(scan, c.Bool("include-investigate"), c.Bool("require-verified"))
	options := git.Options{Dir: workspace.Project.Dir, Branch: c.String("branch")}
	for _, r := range chosen {
		options.Commits = append(options.Commits, git.Change{Message: report.CommitMessage(r), Files: r.Patch.Files})
	}
	var result git.Result
	if len(chosen) > 0 {
		if options.Branch == "" {
			if options.Branch, err = git.FreeBranch(c.Context, options.Dir, defaultBranch); err != nil {
				return err
			}
		}
		if result, err = git.Commit(c.Context, options); err != nil {
			return err
		}
	}
	out := commitJSON{SchemaVersion: 1, Commits: []commitEntryJSON{}, Skipped: []commitEntryJSON{}}
	for _, skipped := range result.Skipped {
		name := pipeline.Name(chosen[skipped.Index].Node)
		e.warn(name + " was left out: " + skipped.Reason)
		out.Skipped, nextStep = append(out.Skipped, commitEntryJSON{Model: name, Reason: skipped.Reason}), "Commit your own changes first, then try again."
	}
	for _, committed := range result.Committed {
		out.Branch = &result.Branch
		out.Commits = append(out.Commits, commitEntryJSON{Model: pipeline.Name(chosen[committed.Index].Node), Hash: committed.Hash})
	}
	if c.String("format") == "json" {
		return report.Encode(e.stdout, out)
	}
	e.listCommits(out, nextStep)
	return nil
}

// choosePatches also says what to do if it chooses none.
func choosePatches(scan *pipeline.Scan, investigate, verifiedOnly bool) (chosen []*pipeline.Recommendation, nextStep string) {
	nextStep = "`incrementalize scan` says why, and --ignore-roi assesses the cheap models too."
	unverified := false
	for _, r := range scan.Recommendations {
		switch {
		case r.Patch == nil || r.Status == scoring.DoNotRecommend:
		case r.Status == scoring.Investigate && !investigate:
			if !unverified {
				nextStep = "Every patch has an open risk: `incrementalize explain " + pipeline.Name(r.Node) + "` says what would close it, and --include-investigate commits them anyway."
			}
		case verifiedOnly && (r.Verdict == nil || r.Verdict.Outcome != ledger.Verified):
			unverified, nextStep = true, "No patch has been verified: run `incrementalize verify`."
		default:
			chosen = append(chosen, r)
		}
	}
	return chosen, nextStep
}

func (e *environment) listCommits(out commitJSON, nextStep string) {
	if out.Branch == nil {
		fmt.Fprintln(e.stdout, "Nothing to commit, so no branch was made.", printable(nextStep))
		return
	}
	const shortHash = 8
	for _, commit := range out.Commits {
		fmt.Fprintln(e.stdout, commit.Hash[:shortHash], printable(commit.Model))
	}
	fmt.Fprintf(e.stdout, "\nCreated the branch %s. Your checkout is unchanged.\nNext: review it with `git log -p HEAD..%[1]s`, then push it.\n", *out.Branch)
}
