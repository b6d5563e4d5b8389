// Package files offers the tools that read, write and find files in the
// workspace. No absolute path, ".." or link takes them out of it.
package files

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxFile  = 10 << 20
	maxPaths = 1000
)

// Options configure the file tools.
type Options struct {
	// Workspace is the folder that paths are relative to. It is made on first use.
	Workspace string
}

// New returns file_read, file_write and glob_search. It touches nothing until
// one of them is called.
func New(options Options) []*tools.Tool {
	space := workspace.New(options.Workspace)
	return []*tools.Tool{readTool(space), writeTool(space), globTool(space)}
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
	}, func(_ context.Context, args writeArgs) (writeResult, error) {
		if len(args.Content) > maxFile {
			return writeResult{}, tools.Errorf(tools.TooLarge, "the content has %d bytes, and the limit is %d", len(args.Content), maxFile).
				WithHint("split it into several files")
		}
		return writeResult{args.Path, len(args.Content)}, space.WriteFile(args.Path, []byte(args.Content))
	})
}

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"such as **/*.hex"`
}

type globResult struct {
	Paths     []string `json:"paths"`
	Count     int      `json:"count"`
	Truncated bool     `json:"truncated,omitempty"`
}

func globTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[globArgs]{
		Name:        "glob_search",
		Description: "List the workspace's files that match a pattern.",
		Risk:        []tools.Class{tools.Read},
	}, func(ctx context.Context, args globArgs) (globResult, error) {
		paths, more, err := space.Glob(ctx, args.Pattern, maxPaths)
		return globResult{paths, len(paths), more}, err
	})
}
