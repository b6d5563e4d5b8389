package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// explain turns the system's error about name into a cause and a fix.
func explain(root *os.Root, name string, err error) error {
	if known, ok := errors.AsType[*tools.Error](err); ok {
		return known
	}
	quoted, cause := names.Quote(name), innermost(err)
	switch {
	case cause.Error() == "path escapes from parent": // os does not export this error
		return badLink(name)
	case errors.Is(err, fs.ErrNotExist):
		return notFound(root, name)
	case errors.Is(err, fs.ErrPermission):
		return tools.Errorf(tools.Denied, "%s: %v", quoted, cause).
			WithHint("give the user that runs edgeclaw access to it")
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EEXIST):
		return tools.Errorf(tools.InvalidArgs, "part of %s is not a folder", quoted).
			WithHint("check the folders in the path")
	case errors.Is(err, syscall.ELOOP):
		return tools.Errorf(tools.InvalidArgs, "%s goes through too many links", quoted).
			WithHint("name the file itself")
	case errors.Is(err, syscall.ENAMETOOLONG):
		return tools.Errorf(tools.InvalidArgs, "%s is too long for the file system", quoted).
			WithHint("use shorter names and fewer folders")
	}
	return tools.Errorf(tools.Failed, "%s: %v", quoted, cause).
		WithHint("check that the disk has room and is writable")
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func notFound(root *os.Root, name string) error {
	err := tools.Errorf(tools.NotFound, "there is no file %s in the workspace", names.Quote(name))
	dir, base := path.Split(name)
	if folder, failed := openFolder(root, dir+"."); failed == nil {
		defer folder.Close()
		neighbours, _ := folder.Readdirnames(256) // enough for a guess
		if nearest := names.Nearest(base, neighbours); nearest != "" && nearest != base {
			return err.WithHint("did you mean %s?", names.Quote(dir+nearest))
		}
	}
	return err.WithHint("paths are relative to the workspace, which is a folder in edgeclaw's home; glob_search lists its files")
}

func badLink(name string) error {
	return tools.Errorf(tools.Denied, "%s goes through a link that is absolute or leads out of the workspace", names.Quote(name)).
		WithHint("copy the file into the workspace, or use a relative link that stays inside it")
}

func isFolder(name string) error {
	return tools.Errorf(tools.InvalidArgs, "%s is a folder", names.Quote(name)).WithHint("name a file in it")
}

func readOnly(name string) error {
	return tools.Errorf(tools.Denied, "%s is read-only", names.Quote(name)).
		WithHint("write to another name, or make it writable with chmod u+w")
}

func unusable(err error) error {
	return tools.Errorf(tools.Unavailable, "the workspace cannot be used: %v", err).
		WithHint("it must be a folder that the user who runs edgeclaw can write")
}
