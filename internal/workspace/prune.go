package workspace

import (
	"errors"
	"io/fs"
	"path"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// Prune removes the oldest files that lie beside name and end as it does, until
// keep are left. name itself stays, whatever the clock said when it was written.
func (w *Workspace) Prune(name string, keep int) error {
	root, err := w.rootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	folder, base := path.Dir(name), path.Base(name)
	var others []fs.FileInfo
	for entry := range entries(root, folder) {
		if entry.Name() == base || path.Ext(entry.Name()) != path.Ext(base) {
			continue
		}
		if info, err := root.Lstat(path.Join(folder, entry.Name())); err == nil && info.Mode().IsRegular() {
			others = append(others, info)
		}
	}
	sorting.Sort(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range others[min(len(others), keep-1):] {
		if err := root.Remove(path.Join(folder, old.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return explain(root, name, err)
		}
	}
	return nil
}
