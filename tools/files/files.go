// Package files offers the tools that read, write, edit, patch and find files in
// the workspace. No absolute path, ".." or link takes them out of it.
package files

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxFile = 10 << 20
	// maxText bounds an edited text, which as UTF-8 can be longer than its file.
	maxText  = 2 * maxFile
	maxPaths = 1000
)

// Options configure the file tools.
type Options struct {
	// Workspace is the folder that paths are relative to. It is made on first use.
	Workspace string
}

// New returns file_read, file_write, file_edit, apply_patch, file_list,
// glob_search and content_search. It touches nothing until one of them is called.
func New(options Options) []*tools.Tool {
	space := workspace.New(options.Workspace)
	return []*tools.Tool{
		readTool(space), writeTool(space), editTool(space), patchTool(space),
		listTool(space), globTool(space), searchTool(space),
	}
}

type writeArgs struct {
	Path    string `json:"path" alias:"file_path"`
	Content string `json:"content"`
}

type writeResult struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

func writeTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[writeArgs]{
		Name:        "file_write",
		Description: "Create or replace a text file. The path is relative to the workspace.",
		Risk:        []tools.Class{tools.Write},
		Aliases:     []tools.Alias{{Name: "fs_write"}, {Name: "rune@file-write"}},
	}, func(ctx context.Context, args writeArgs) (writeResult, error) {
		if len(args.Content) > maxFile {
			return writeResult{}, tools.Errorf(tools.TooLarge, "the content has %d bytes, and the limit is %d", len(args.Content), maxFile).
				WithHint("split it into several files")
		}
		return writeResult{args.Path, len(args.Content)}, space.Change(ctx, func(batch *workspace.Batch) error {
			return batch.Write(args.Path, asBytes(args.Content))
		})
	})
}
