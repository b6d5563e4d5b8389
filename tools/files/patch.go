package files

import (
	"cmp"
	"context"
	"path"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files/internal/patch"
)

const (
	maxPatch = 2 << 20
	// maxPatched bounds the files' bytes together, which are held until all hunks have matched.
	maxPatched = 16 << 20
)

type patchArgs struct {
	Patch string `json:"patch" jsonschema:"a unified diff, or the *** Begin Patch format"`
}

type patchResult struct {
	Added   int           `json:"added"`
	Updated int           `json:"updated"`
	Moved   int           `json:"moved"`
	Deleted int           `json:"deleted"`
	Files   []patchedFile `json:"files"`
}

type patchedFile struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	From   string `json:"from,omitempty"`
}

func patchTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[patchArgs]{
		Name:        "apply_patch",
		Description: "Add, change, move or delete the workspace's files with a patch, all or nothing.",
		Risk:        []tools.Class{tools.Write, tools.Read}, // a failure shows a file's lines
		Aliases:     []tools.Alias{{Name: "rune@apply-patch"}},
	}, func(ctx context.Context, args patchArgs) (patchResult, error) {
		if len(args.Patch) > maxPatch {
			return patchResult{}, patchTooLarge("has %d bytes, and the limit is %d", len(args.Patch), maxPatch)
		}
		files, err := patch.Parse(args.Patch)
		if err != nil {
			return patchResult{}, err
		}
		if len(files) > maxPaths {
			return patchResult{}, patchTooLarge("has %d files, and the limit is %d", len(files), maxPaths)
		}
		var p patcher
		defer func() { collect(p.bytes) }()
		err = space.Change(ctx, func(batch *workspace.Batch) error {
			p.batch = batch
			defer func() { p.batch = nil }() // it holds the files
			for _, file := range files {
				if err := cmp.Or(p.apply(file), ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
		return p.result, err
	})
}

func patchTooLarge(format string, args ...any) error {
	return tools.Errorf(tools.TooLarge, "the patch "+format, args...).WithHint("split it into several patches")
}

type patcher struct {
	batch  *workspace.Batch
	bytes  int
	result patchResult
}

func (p *patcher) apply(file patch.File) error {
	name := p.choose(&file)
	data, err := p.content(name, file)
	if err != nil {
		return err
	}
	done := patchedFile{Path: name}
	switch file.Action {
	case patch.Add:
		done.Action, err = "added", p.batch.Create(name, data, "")
		p.result.Added++
	case patch.Update:
		done.Action, err = "updated", p.batch.Write(name, data)
		p.result.Updated++
	case patch.Copy:
		done, err = patchedFile{file.To, "added", name}, p.batch.CreateLikeOld(file.To, data, name)
		p.result.Added++
	case patch.Move:
		if done, err = (patchedFile{file.To, "moved", name}), p.batch.Create(file.To, data, name); err == nil {
			err = p.batch.Remove(name)
		}
		p.result.Moved++
	case patch.Delete:
		if len(data) > 0 {
			return tools.Errorf(tools.Failed, "the diff deletes %s, which has lines that the diff does not show", names.Quote(name)).
				WithHint(`nothing was changed; make the diff afresh, or use "*** Delete File:"`)
		}
		done.Action, err = "deleted", p.batch.Remove(name)
		p.result.Deleted++
	}
	if err == nil && file.Executable != nil && file.Action != patch.Delete {
		err = p.batch.SetExecutable(done.Path, *file.Executable)
	}
	p.result.Files = append(p.result.Files, done)
	return err
}

// choose picks the path that the patch means, and settles what is done to it.
func (p *patcher) choose(file *patch.File) string {
	if file.Action == patch.Move && path.Clean(file.To) == path.Clean(file.Paths[0]) {
		file.Action = patch.Update
	}
	if file.Action == patch.Add || !file.Diff {
		return file.Paths[0]
	}
	for _, name := range file.Paths {
		if exists, _ := p.batch.Exists(name); exists { // a bad path is reported when it is used
			return name
		}
	}
	if file.Action == patch.Update && file.FromNothing() {
		file.Action = patch.Add
	}
	return file.Paths[0]
}

// content is what a file holds once its hunks are applied.
func (p *patcher) content(name string, file patch.File) (data []byte, err error) {
	switch {
	case file.Action == patch.Copy:
		data, err = p.batch.ReadOld(name, maxFile) // git shows a copy against the old file
	case file.Action == patch.Delete && !file.Diff:
		return nil, nil
	case file.Action != patch.Add:
		data, err = p.batch.Read(name, maxFile)
	}
	if err != nil {
		return nil, err
	}
	if p.bytes += len(data); p.bytes > maxPatched {
		return nil, patchTooLarge("changes files of more than %d bytes together", maxPatched)
	}
	if !file.HasHunks() {
		return data, nil
	}
	return rewrite(name, data, func(text string) (string, error) { return file.Apply(name, text) })
}
