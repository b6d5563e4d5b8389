package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	maxDescriptors = 128
	maxFile        = 64 << 10
)

// A Fault is why a descriptor did not load.
type Fault struct {
	File string
	// Line is 0 for a fault of the whole file.
	Line       int
	Cause, Fix string
}

func faultAt(line int, fix, format string, args ...any) *Fault {
	return &Fault{Line: max(line, 1), Cause: fmt.Sprintf(format, args...), Fix: fix}
}

// String gives the place and the cause.
func (f Fault) String() string {
	if f.Line == 0 {
		return f.File + ": " + f.Cause
	}
	return fmt.Sprintf("%s line %d: %s", f.File, f.Line, f.Cause)
}

// folder is the real path of the descriptors' folder. All that they name must be in it,
// because no caller can write there.
type folder string

// openFolder lists the descriptors in order of name.
func openFolder(path, workspace string) (_ folder, files []string, _ *Fault) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", nil, &Fault{File: path, Cause: "it cannot be listed: " + reason(err), Fix: "make it a folder that edgeclaw's user can read"}
	}
	if workspace, err := filepath.EvalSymlinks(workspace); err == nil && (within(resolved, workspace) || within(workspace, resolved)) {
		return "", nil, &Fault{File: path, Cause: "it overlaps the workspace, which callers can write", Fix: "keep the two apart"}
	}
	for _, entry := range entries {
		// Hidden files are what editors and macOS leave behind.
		if name := entry.Name(); !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) {
			files = append(files, name)
		}
	}
	if len(files) > maxDescriptors {
		cause := fmt.Sprintf("only the first %d descriptors load, and %s is the next", maxDescriptors, files[maxDescriptors])
		return folder(resolved), files[:maxDescriptors], &Fault{File: path, Cause: cause, Fix: "remove those that you do not use"}
	}
	return folder(resolved), files, nil
}

func within(path, top string) bool {
	relative, err := filepath.Rel(top, path)
	return err == nil && filepath.IsLocal(relative)
}

func reason(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return err.Error()
}

// find takes a path from the descriptors' folder, or as Rune does from the one above, which starts with tools/.
func (f folder) find(name string) (path string, err error) {
	name = filepath.Clean(strings.ReplaceAll(name, `\`, "/"))
	candidates := []string{filepath.Join(string(f), strings.TrimPrefix(name, "tools/")), filepath.Join(string(f), name)}
	if filepath.IsAbs(name) {
		candidates = []string{name}
	}
	for _, candidate := range candidates {
		if path, err = filepath.EvalSymlinks(candidate); err == nil {
			break
		}
	}
	if err != nil {
		return "", errors.New(reason(err))
	}
	if !within(path, string(f)) {
		return "", errors.New("it is outside the folder of the descriptors")
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a plain file")
	}
	return path, nil
}

func (f folder) read(name string) ([]byte, error) {
	path, err := f.find(name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.New(reason(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("it has more than %d KiB", maxFile>>10)
	}
	return text, err
}

// load reads a descriptor and its schemas, and makes its module's path absolute.
func (f folder) load(file string) (*descriptor, *Fault) {
	text, err := f.read(file)
	if err != nil {
		return &descriptor{}, &Fault{Cause: "it cannot be read: " + err.Error(), Fix: "make it a small file that edgeclaw's user can read, and no link"}
	}
	d, fault := parse(text)
	if fault != nil {
		return d, fault
	}
	blame := func(key, name string, err error) {
		if err != nil {
			fault = cmp.Or(fault, d.faultf(key, "put the file in "+string(f)+", and give its path from there", "%s %s cannot be used: %v", key, names.Quote(name), err))
		}
	}
	schema := func(key, name string) []byte {
		text, err := f.read(name)
		blame(key, name, err)
		return plaintext.Clean(text)
	}
	if name := d.module; d.runtime == runProcess || d.runtime == runWASM {
		d.module, err = f.find(name)
		blame("module", name, err)
	}
	if d.inputRef != "" {
		d.input = schema("input_schema_ref", d.inputRef)
	}
	if d.outputRef != "" {
		d.output = schema("output_schema_ref", d.outputRef)
	}
	return d, fault
}
