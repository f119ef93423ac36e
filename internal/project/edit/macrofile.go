package edit

import (
	"github.com/incrementalize/incrementalize/internal/plan/emit"
	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/rewrite"
)

// MacroPatch adds the macro file, or upgrades an older one. It is nil when the project's file is to stay as it is.
func (f *Files) MacroPatch() *rewrite.Patch {
	file := rewrite.File{Path: f.project.MacroPath(), After: emit.File}
	var err error
	file.Before, err = f.project.ReadFile(file.Path)
	switch state := emit.StateOf(file.Before); {
	case project.IsStale(err):
		file.Created = true
	case err != nil:
		f.project.Log.Warnf("the macro file was not checked: %v", err)
		return nil
	case state == emit.Newer:
		f.project.Log.Warnf("%s is from a later release, which may not follow this one's plans; upgrade incrementalize", file.Path)
		return nil
	case state == emit.Edited:
		f.project.Log.Warnf("%s has been edited, so it was left as it is, and exact patches are only as right as those edits; delete it to get a fresh one", file.Path)
		return nil
	case state == emit.Current:
		return nil
	default:
		f.project.Log.Warnf("%s is version %d; `incrementalize patch` and `commit` replace all of it with version %d, so carry over any edits of your own",
			file.Path, emit.Version(file.Before), emit.Version(emit.File))
	}
	patch := &rewrite.Patch{Files: []rewrite.File{file}}
	f.Place(patch)
	return patch
}
