package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

type listArgs struct {
	Path string `json:"path,omitempty" default:"." alias:"file_path"`
}

type listResult struct {
	Path    string  `json:"path"`
	Entries []entry `json:"entries"`
	// Count includes the entries that were left out.
	Count     int  `json:"count"`
	Truncated bool `json:"truncated,omitempty"`
}

type entry struct {
	Name     string    `json:"name"`
	IsDir    bool      `json:"is_dir"`
	IsLink   bool      `json:"is_link,omitempty"`
	Size     *int64    `json:"size,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
}

func listTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[listArgs]{
		Name:        "file_list",
		Description: "List a folder of the workspace, with sizes and times.",
		Risk:        []tools.Class{tools.Read},
		Aliases:     []tools.Alias{{Name: "directory_list"}, {Name: "rune@file-list"}},
	}, func(ctx context.Context, args listArgs) (listResult, error) {
		folder := cmp.Or(args.Path, ".")
		found, total, err := space.List(ctx, folder, maxPaths)
		result := listResult{folder, make([]entry, len(found)), total, total > len(found)}
		for i, item := range found {
			e := &result.Entries[i]
			if e.Name, e.IsLink = item.Name, item.Link; item.Info == nil {
				continue
			}
			e.IsDir = item.Info.IsDir()
			if item.Info.Mode().IsRegular() {
				e.Size = new(item.Info.Size())
			}
			// RFC 3339 cannot spell the years that a damaged card comes up with.
			if at := item.Info.ModTime().UTC(); at.Year() > 0 && at.Year() <= 9999 {
				e.Modified = at.Truncate(time.Second)
			}
		}
		return result, err
	})
}

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"such as **/*.hex"`
	Path    string `json:"path,omitempty"`
	// Recent puts the newest first, and leaves out what builds keep making anew.
	Recent bool `json:"recent,omitempty"`
}

type globResult struct {
	Paths     []string `json:"paths"`
	Count     int      `json:"count"`
	Truncated bool     `json:"truncated,omitempty"`
	skipped
}

func globTool(space *workspace.Workspace) *tools.Tool {
	recent := func(args map[string]any) error {
		if spelling(args, "recent") == "" {
			args["recent"] = true
		}
		return nil
	}
	return tools.New(tools.Spec[globArgs]{
		Name:        "glob_search",
		Description: "List the workspace's files that match a pattern.",
		Risk:        []tools.Class{tools.Read},
		Aliases:     []tools.Alias{{Name: "file_search", Adapt: recent}},
	}, func(ctx context.Context, args globArgs) (globResult, error) { return glob(ctx, space, args) })
}

func glob(ctx context.Context, space *workspace.Workspace, args globArgs) (globResult, error) {
	type dated struct {
		path     string
		modified time.Time // zero unless the newest come first
	}
	var found []dated
	result := globResult{Paths: []string{}}
	trim := func() {
		sorting.Sort(found, func(a, b dated) int { return cmp.Or(b.modified.Compare(a.modified), cmp.Compare(a.path, b.path)) })
		found = found[:min(len(found), maxPaths)]
	}
	search := workspace.Search{Under: args.Path, Pattern: args.Pattern}
	if args.Recent {
		search.Skip = result.skipBuild
	}
	err := space.Walk(ctx, search, func(file workspace.Found) bool {
		result.Truncated = len(found) >= maxPaths
		if !args.Recent {
			if !result.Truncated {
				found = append(found, dated{path: file.Path})
			}
			return !result.Truncated
		}
		if info, err := file.Stat(); err == nil {
			if found = append(found, dated{file.Path, info.ModTime()}); len(found) > 2*maxPaths {
				trim()
			}
		}
		return true
	})
	trim()
	for _, file := range found {
		result.Paths = append(result.Paths, file.path)
	}
	result.Count = len(found)
	return result, err
}

// skipped names some of the build folders that a search left out, so that
// finding nothing is not taken to mean that nothing is there.
type skipped struct {
	SkippedFolders []string `json:"skipped_folders,omitempty"`
}

func (s *skipped) skipBuild(folder string) bool {
	switch path.Base(folder) {
	case ".git", ".hg", ".svn":
		return true
	case "build", "_build", "target", "dist", "deps", "node_modules", ".pio", ".venv", "__pycache__", ".elixir_ls", ".lexical":
		if len(s.SkippedFolders) < 10 {
			s.SkippedFolders = append(s.SkippedFolders, folder)
			slices.Sort(s.SkippedFolders)
		}
		return true
	}
	return false
}
