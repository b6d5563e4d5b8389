package agents

import (
	"cmp"
	"embed"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	handFolder     = "hands"
	maxHands       = 64
	maxHandID      = 48
	maxDescription = 200
)

//go:embed hands/*.toml
var builtinHands embed.FS

// template is a hand's file. Its id is the file's name.
type template struct {
	Name         string   `toml:"name"`
	Description  string   `toml:"description"`
	Instructions string   `toml:"system_prompt"`
	Model        string   `toml:"model"`
	Tools        []string `toml:"tools"`

	id string
	// fault is why the file cannot be used.
	fault *tomlfile.Fault
}

// templates reads the hands afresh, in order of id. A user's file takes the place of a
// built-in one even when it is broken, since it may be there to allow less.
func (s *Service) templates() []template {
	builtin, _ := fs.Sub(builtinHands, handFolder) // the name is valid
	byID := readTemplates(builtin, s.current())
	maps.Copy(byID, readTemplates(os.DirFS(s.options.Hands), s.current()))
	return sorting.Sorted(maps.Values(byID), func(a, b template) int { return strings.Compare(a.id, b.id) })
}

func readTemplates(folder fs.FS, settings Settings) map[string]template {
	byID := map[string]template{}
	entries, err := fs.ReadDir(folder, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		byID[""] = template{fault: unreadable(handFolder, err)}
	}
	for _, entry := range entries {
		id, isTOML := strings.CutSuffix(strings.ToLower(entry.Name()), ".toml")
		if !isTOML || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if len(byID) == maxHands {
			byID[""] = template{fault: tomlfile.File{Name: handFolder}.Faultf("", "remove some", "only its first %d files are read", maxHands)}
			break
		}
		file, t := tomlfile.File{Name: path.Join(handFolder, entry.Name())}, template{id: id}
		text, err := readSmallFile(folder, entry.Name())
		switch _, twice := byID[id]; {
		case err != nil:
			t.fault = unreadable(file.Name, err)
		case twice:
			t.fault = file.Faultf("", "keep one of them", "another file has this name in another letter case")
		case names.CheckDevice(id) != nil || len(id) > maxHandID:
			t.fault = file.Faultf("", "rename it", "its name, which is the hand's id, must be at most %d letters, digits, - and _", maxHandID)
		default:
			t.fault = t.parse(file.Name, text, settings)
		}
		byID[id] = t
	}
	return byID
}

func readSmallFile(folder fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(folder, name); err != nil || !info.Mode().IsRegular() { // opening a pipe would block
		return nil, cmp.Or(err, errors.New("it is not a plain file"))
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, tomlfile.MaxSize+1))
}

func unreadable(name string, err error) *tomlfile.Fault {
	return &tomlfile.Fault{File: name, Cause: "cannot read it: " + cmp.Or(errors.Unwrap(err), err).Error(), Fix: "check what it is, and that this user may read it"}
}

func (t *template) parse(name string, text []byte, settings Settings) *tomlfile.Fault {
	file, err := tomlfile.Decode(name, text, t)
	if err != nil {
		fault, _ := errors.AsType[*tomlfile.Fault](err)
		return cmp.Or(fault, file.Faultf("", "", "%v", err))
	}
	t.Name, t.Instructions = cmp.Or(strings.TrimSpace(t.Name), t.id), strings.TrimSpace(t.Instructions)
	t.Description = strings.Join(strings.Fields(t.Description), " ")
	blame := func(key string, err error) *tomlfile.Fault {
		if err == nil {
			return nil
		}
		return file.Faultf(key, tools.AsError(err).Hint, "%v", err)
	}
	switch {
	case t.Instructions == "":
		return file.Faultf("system_prompt", `say what the agent does, as in system_prompt = "You …"`, "it has no system_prompt")
	case t.Tools == nil:
		return file.Faultf("", `list them, or write tools = ["*"] for all or tools = [] for none`, "it has no tools")
	case len(t.Description) > maxDescription:
		return file.Faultf("description", "keep it to a line", "the description is longer than %d bytes", maxDescription)
	}
	if t.Model != "" {
		_, err = settings.model(t.Model)
	}
	return cmp.Or(blame("name", profile{Name: t.Name}.check()), blame("system_prompt", profile{Instructions: t.Instructions}.check()),
		blame("tools", CheckTools(t.Tools)), blame("model", err))
}
