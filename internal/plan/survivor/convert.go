package survivor

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/incrementalize/incrementalize/internal/plan/lineage"
	"github.com/incrementalize/incrementalize/internal/plan/rules"
	"github.com/incrementalize/incrementalize/manifest"
	"github.com/incrementalize/incrementalize/rewrite"
	"github.com/incrementalize/incrementalize/scoring"
)

// Project is what a patch needs to know beyond the manifest.
type Project struct {
	// Source is the model's file.
	Source string
	// Columns is the order of the table's columns, where a catalog or a contract gives them all.
	Columns []string
	// TestFolder is where singular tests go.
	TestFolder string
	// Exists reports whether the project has a file.
	Exists func(path string) bool
}

// Conversion is one design, judged and written.
type Conversion struct {
	scoring.Confidence
	Plan     scoring.Plan
	Findings []rules.Finding
	// Key is nil unless the model outputs all of it.
	Key []string
	// Seam is empty for a lone dynamic table, and LookbackDays 0 for any.
	Seam         string
	Origins      []lineage.Origin
	LookbackDays int

	Summary              string
	Assumptions, Rollout []string
	Work                 scoring.Work
	// WorkMeasured is false when the share of the input that a run reads is an estimate.
	WorkMeasured bool
	// Patch is nil when there is not even an unsafe one to show. The model's own file comes first.
	Patch *rewrite.Patch
}

// Convert judges a design and writes it.
func (d *Draft) Convert(f Facts, design Design, project Project) Conversion {
	s := d.chooseSeam(&f)
	c := Conversion{
		Plan: scoring.Plan{Strategy: design.Strategy(), Match: scoring.MatchKey}, Findings: d.judge(&f, design, s),
		Key: d.keyColumns(), Work: d.work(d.measure(&f), s), WorkMeasured: s.profile != nil,
	}
	w := &writer{Draft: d, Project: project, facts: &f, split: design == Split}
	if d.usesSeam(design) && s.Name != "" {
		if w.arrival, c.Seam, c.Origins = s, s.Name, s.Origins; !d.Dialect.DynamicTables {
			c.LookbackDays = d.lookbackDays()
		}
	}
	w.chooseNames()
	c.Summary, c.Rollout, c.Assumptions = w.summary(), w.rollout(), w.assumptions(Score(f, c.Plan, c.Findings).Accepted)
	if !d.usesSeam(design) || s.Name != "" && d.inputNode() != nil {
		if files, err := w.files(c); err != nil {
			c.Findings = append(c.Findings, rules.Finding{Code: rules.CannotEdit, Detail: err.Error()})
		} else {
			c.Patch = &rewrite.Patch{Files: files}
		}
	}
	c.Confidence = Score(f, c.Plan, c.Findings)
	return c
}

// Score adds up the points for a conversion's findings.
func Score(f Facts, plan scoring.Plan, findings []rules.Finding) scoring.Confidence {
	holds := func(codes ...rules.Code) bool {
		return slices.ContainsFunc(findings, func(f rules.Finding) bool { return slices.Contains(codes, f.Code) })
	}
	arrives := !holds(rules.SeamUnproven)
	return scoring.Score(scoring.Evidence{
		ROI: f.ROI, DML: f.DML, Key: scoring.KeyDeclared, LookbackKnown: arrives,
		Watermark: scoring.Watermark{Confirmed: arrives},
		TimeLocal: !holds(rules.Unanalysed...) && !holds(rules.NotCompiled, rules.JoinedInput),
		Signals:   mapped(findings, func(f rules.Finding) scoring.Signal { return scoring.Signal(f.Code) }),
		Accepted:  mapped(f.Accepted, func(code rules.Code) scoring.Signal { return scoring.Signal(code) }),
	}, plan)
}

// writer spells one design out as files.
type writer struct {
	*Draft
	Project
	facts *Facts
	split bool
	// arrival has no name for a lone dynamic table.
	arrival seam

	// base is the name of the winners' model, and the start of every other added name.
	base string
	// columns are the view's, and are nil when they are not all known.
	columns []string
	stored  *layout
	input   reading
}

// The endings of the added names.
const (
	historySuffix, liveSuffix       = "_hist", "_live"
	coverageSuffix, oneWinnerSuffix = "_covers_input", "_has_one_winner"
)

func (w *writer) stem() string {
	return strings.TrimSuffix(path.Base(w.Node.Path), path.Ext(w.Node.Path))
}

func (w *writer) history() string { return w.base + historySuffix }

// winners is the model that is refreshed.
func (w *writer) winners() string {
	if w.split {
		return w.base + liveSuffix
	}
	return w.base
}

func (w *writer) modelPath(name string) string { return path.Join(path.Dir(w.Node.Path), name+".sql") }

func (w *writer) testPath(suffix string) string { return path.Join(w.TestFolder, w.base+suffix+".sql") }

func (w *writer) chooseNames() {
	taken := func(name string) bool {
		return w.Exists(w.modelPath(name)) || slices.ContainsFunc(w.Manifest.Nodes, func(n *manifest.Node) bool {
			return n.Kind != manifest.Source && strings.EqualFold(n.Name, name) || strings.EqualFold(n.Alias, name) && strings.EqualFold(n.Schema, w.Node.Schema)
		})
	}
	w.base = w.stem() + "_dedup"
	for n := 2; taken(w.winners()) || w.split && taken(w.history()) || w.Exists(w.testPath(coverageSuffix)) || w.Exists(w.testPath(oneWinnerSuffix)); n++ {
		w.base = fmt.Sprintf("%s_dedup_%d", w.stem(), n)
	}
}

// outputColumns takes the names from the SQL, which is current, and their order from the table if the two agree.
func (w *writer) outputColumns() []string {
	sameNames := len(w.output) == len(w.Columns) && !slices.ContainsFunc(w.output, func(name string) bool { return !hasName(w.Columns, name) })
	if w.output == nil || sameNames {
		return w.Columns
	}
	return w.output
}

func (w *writer) prepare() error {
	if limit := w.Dialect.MaxName; limit > 0 && len(w.winners()) > limit {
		return fmt.Errorf("the name %s is too long for %s", w.winners(), w.Dialect.Title)
	}
	if w.columns = w.outputColumns(); slices.Contains(w.columns, "") {
		return fmt.Errorf("a column of %s has no name for the view to select it by", w.Node.Name)
	}
	src, err := readSource(w.Source, w.Node.CompiledCode, w.inlined)
	if err != nil {
		return err
	}
	if w.stored, err = w.layOut(src, w.arrival.Name); err != nil || w.arrival.Name == "" {
		return err
	}
	if w.input, err = src.reading(w.inputNode()); err == nil && w.input.isArgument && w.dedup.form == byNumber {
		return errors.New("this version of dbt_utils.deduplicate cannot read a filtered input; upgrade the package")
	}
	return err
}

func (w *writer) files(decision Conversion) ([]rewrite.File, error) {
	if err := w.prepare(); err != nil {
		return nil, err
	}
	type part struct {
		path  string
		write func() (string, error)
	}
	parts := []part{{w.Node.Path, func() (string, error) { return w.view(decision) }}}
	if w.split {
		parts = append(parts, part{w.modelPath(w.history()), w.historyModel})
	}
	parts = append(parts, part{w.modelPath(w.winners()), w.winnersModel})
	if w.split {
		parts = append(parts, part{w.testPath(coverageSuffix), w.coverageTest})
	}
	if w.arrival.Name != "" {
		parts = append(parts, part{w.testPath(oneWinnerSuffix), w.oneWinnerTest})
	}
	files := make([]rewrite.File, len(parts))
	for i, p := range parts {
		text, err := p.write()
		if err != nil {
			return nil, err
		}
		if strings.Contains(w.Source, "\r\n") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		files[i] = rewrite.File{Path: p.path, After: text, Created: i > 0}
	}
	files[0].Before = w.Source
	return files, nil
}
