package app

import (
	"path"

	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/rewrite"
)

// MacroPath is where the project keeps the macro file, or would.
func (w *Workspace) MacroPath() string {
	if macro := w.Manifest.Macro("macro." + w.Manifest.ProjectName + "." + emit.EntryMacro); macro != nil && macro.Path != "" {
		return macro.Path
	}
	return path.Join(w.firstFolder(macroFolders), emit.FileName)
}

// MacroPatch adds the macro file, or upgrades an older one. It is nil when the project's file is to stay as it is.
func (w *Workspace) MacroPatch() *rewrite.Patch {
	file := rewrite.File{Path: w.MacroPath(), After: emit.File}
	var err error
	file.Before, err = w.ReadFile(file.Path)
	switch state := emit.StateOf(file.Before); {
	case isMissing(err):
		file.Created = true
	case err != nil:
		w.warnf("the macro file was not checked: %v", err)
		return nil
	case state == emit.Newer:
		w.warnf("%s is from a later release, which may not follow this one's plans; upgrade incrementalize", file.Path)
		return nil
	case state == emit.Edited:
		w.warnf("%s has been edited, so it was left as it is, and exact patches are only as right as those edits; delete it to get a fresh one", file.Path)
		return nil
	case state == emit.Current:
		return nil
	default:
		w.warnf("%s is version %d; `incrementalize patch` and `commit` replace all of it with version %d, so carry over any edits of your own",
			file.Path, emit.Version(file.Before), emit.Version(emit.File))
	}
	patch := &rewrite.Patch{Files: []rewrite.File{file}}
	w.place(patch)
	return patch
}

// NeedsMacros reports whether a recommendation has a patch that calls the macro file.
func (r *Recommendation) NeedsMacros() bool {
	return r.Exact != nil && r.HasPatch()
}
