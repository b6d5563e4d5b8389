package git

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// settle returns the files that a call means. One string can be several names with blanks
// between them. A name that is nothing is refused, since git would often say "no changes".
func (r *repository) settle(ctx context.Context, args arguments) ([]string, error) {
	missing, err := r.unknown(ctx, args.paths())
	if err != nil || len(missing) == 0 {
		return args.Files, err
	}
	if words := (arguments{Files: strings.Fields(args.Files[0])}); len(args.Files) == 1 && len(words.Files) > 1 && words.check() == nil {
		if missing, err := r.unknown(ctx, words.paths()); err != nil || len(missing) == 0 {
			return words.Files, err
		}
	}
	if args.Operation == "log" { // it may be only in the past
		return args.Files, nil
	}
	return nil, tools.Errorf(tools.NotFound, "the repository has no file %s", names.Quote(missing[0])).
		WithHint("status lists the files; names are relative to the repository and taken as written, so * matches only itself")
}

// unknown returns the names that are not on the disk, in the index or in the last commit.
func (r *repository) unknown(ctx context.Context, paths []string) (missing []string, _ error) {
	root, err := r.root()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range paths {
		if _, err := root.Lstat(path.Join(r.folder, name)); err != nil {
			missing = append(missing, name)
		}
	}
	strike := func(listed string) bool {
		missing = slices.DeleteFunc(missing, func(name string) bool { return strings.HasPrefix(listed+"/", path.Clean(name)+"/") })
		return true
	}
	for _, list := range [][]string{{"ls-files"}, {"diff", "--cached", "--name-only", "--no-renames"}} {
		if len(missing) > 0 && err == nil {
			_, err = r.scan(ctx, 0, strike, slices.Concat(list, []string{"-z", "--"}, missing)...)
		}
	}
	return missing, err
}
