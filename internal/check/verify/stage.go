package verify

import (
	"fmt"

	"github.com/aymanbagabas/go-udiff"

	"github.com/incrementalize/incrementalize/internal/sql/jinja"
	"github.com/incrementalize/incrementalize/manifest"
)

// version is a form of the models under test.
type version uint8

const (
	// unpatched builds the table that the first incremental run will find.
	unpatched version = iota
	patched
	// reference is the unpatched model under another name.
	reference
)

// betweenTag selects the models that are rebuilt between the cut inputs and the subjects.
const betweenTag = "incrementalize_between"

// stage writes a version of each live trial's model into the copy.
func (p *pass) stage(v version) error {
	files := map[string]string{}
	if v == patched {
		if err := p.applyPatches(files); err != nil {
			return err
		}
	}
	for _, t := range p.live() {
		if err := p.stageTrial(files, t, v); err != nil {
			p.abandon(t, "Its files could not be prepared.", err.Error())
		}
	}
	return p.sandbox.show(files)
}

func (p *pass) stageTrial(files map[string]string, t *trial, v version) error {
	// configure appends a config() call, which beats every earlier one.
	configure := func(owner, path, name, tag, more string) error {
		file, err := p.sandbox.file(owner, path)
		text, staged := files[file]
		if err == nil && (!staged || tag == betweenTag) {
			text, err = p.sandbox.original(file)
		}
		if err == nil {
			files[file] = fmt.Sprintf("%s\n{{ config(alias=%s, tags=[%s]%s%s) }}\n", text, jinja.Quote(aliasPrefix+name), jinja.Quote(tag), more, p.Dialect.Scratch.Disarm)
		}
		return err
	}
	for _, node := range nodesWith(t.uses, rebuilt) {
		if err := configure(node.Package, node.Path, p.names[node], betweenTag, plainly(node)); err != nil {
			return err
		}
	}
	if v == reference && t.Exact != nil {
		// As a table, a converted model owes nothing to the macro file.
		return configure(t.Node.Package, t.Node.Path, t.full, t.tag, plainly(t.Node))
	}
	if v == reference {
		return configure(t.Node.Package, t.Node.Path, t.full, t.tag, "")
	}
	if v == patched {
		for path, name := range t.added {
			if err := configure(t.Node.Package, path, name, t.tag, ""); err != nil {
				return err
			}
		}
	}
	return configure(t.Node.Package, t.Node.Path, t.table, t.tag, "")
}

// plainly makes a table of a model that is incremental, refreshes itself, or may write outside the warehouse.
func plainly(node *manifest.Node) string {
	if node.Config.Materialized == "view" {
		return ""
	}
	return ", materialized='table', incremental_strategy=none"
}

// applyPatches merges the patches, since several may mend one YAML file.
func (p *pass) applyPatches(files map[string]string) error {
	edits := map[string][]udiff.Edit{}
	for _, t := range p.live() {
		for _, change := range t.Patch {
			file, err := p.sandbox.file(t.Node.Package, change.Path)
			if err != nil {
				return err
			}
			edits[file] = append(edits[file], udiff.Strings(change.Before, change.After)...)
			if files[file], err = udiff.Apply(change.Before, edits[file]); err != nil {
				return &refusal{"parse", "two patches change the same lines of " + change.Path, false}
			}
		}
	}
	for file, text := range files {
		files[file] = guarded(file, text)
	}
	return nil
}
