package git

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxPath = 1024

type arguments struct {
	Operation  string   `json:"operation" enum:"status,diff,log,branch,add,reset,commit,checkout,stash,init"`
	Repository string   `json:"repository,omitempty" default:"." alias:"repo" jsonschema:"its folder in the workspace"`
	Files      []string `json:"files,omitempty" alias:"paths,file,path" max:"100" jsonschema:"files or folders in it; . is all"`
	Message    string   `json:"message,omitempty" max:"16000" jsonschema:"for commit or stash"`
	Cached     bool     `json:"cached,omitempty" alias:"staged" jsonschema:"diff what is staged"`
	Limit      int      `json:"limit,omitempty" alias:"count" default:"10" min:"1" max:"1000" jsonschema:"commits to log"`
	Format     string   `json:"format,omitempty" max:"500" jsonschema:"log as text too, such as %h %s"`
	Branch     string   `json:"branch,omitempty" max:"255" jsonschema:"for checkout, log or init"`
	Create     bool     `json:"create,omitempty" jsonschema:"checkout makes the branch"`
	Action     string   `json:"action,omitempty" default:"push" enum:"push,save,pop,list,drop" jsonschema:"for stash"`
	Index      int      `json:"index,omitempty" min:"0" max:"9999" jsonschema:"the stash to pop or drop"`
}

func (a arguments) changes() bool {
	switch a.Operation {
	case "status", "diff", "log", "branch":
		return false
	}
	return a.Operation != "stash" || a.Action != "list"
}

// paths undoes [shown], so that every name in a result can be given back.
func (a arguments) paths() (paths []string) {
	for _, name := range a.Files {
		if raw, err := strconv.Unquote(name); err == nil && !utf8.ValidString(raw) {
			name = raw
		}
		paths = append(paths, name)
	}
	return paths
}

// shown quotes a name that JSON cannot carry.
func shown(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}

// adapt opens the nested "args".
func adapt(args map[string]any) error {
	nested, isObject := args["args"].(map[string]any)
	if text, isText := args["args"].(string); isText {
		isObject = json.Unmarshal([]byte(text), &nested) == nil
	}
	if !isObject && args["args"] != nil {
		return tools.Errorf(tools.InvalidArgs, `argument "args" must be an object, and takes none of git's own options`).
			WithHint(`write it as {"operation": "log", "args": {"count": 5}}`)
	}
	delete(args, "args")
	for name, value := range nested {
		if args[name] != nil {
			return tools.Errorf(tools.InvalidArgs, "argument %s is given twice", names.Quote(name)).WithHint(`take it out of "args"`)
		}
		args[name] = value
	}
	for _, name := range []string{"files", "file", "paths", "path"} {
		if args[name] == "" {
			delete(args, name)
		}
	}
	return nil
}

func needs(args arguments) (tools.Needs, error) {
	if err := args.check(); err != nil {
		return tools.Needs{}, err
	}
	if args.changes() {
		return tools.Needs{All: []tools.Class{tools.Read, tools.Write}}, nil
	}
	return tools.Needs{All: []tools.Class{tools.Read}}, nil
}

func (a arguments) check() error {
	for _, name := range append(a.paths(), a.folder()) {
		const hint = `give "repository" relative to the workspace, and "files" relative to the repository`
		switch {
		case name == "" || len(name) > maxPath || strings.ContainsRune(name, 0):
			return tools.Errorf(tools.InvalidArgs, "the path %s is empty, holds a NUL or is longer than %d bytes", names.Quote(name), maxPath).WithHint(hint)
		case !filepath.IsLocal(name):
			return tools.Errorf(tools.Denied, "%s is absolute, or leads out of its folder", names.Quote(name)).WithHint(hint)
		}
	}
	invalid := func(cause, hint string) error {
		return tools.Errorf(tools.InvalidArgs, "%s", cause).WithHint("%s", hint)
	}
	switch operation := a.Operation; {
	case strings.HasPrefix(a.Branch, "-") || strings.ContainsAny(a.Branch, ": ") || hasControl(a.Branch):
		return invalid(names.Quote(a.Branch)+" is not a branch's name", `give a name such as "main", a tag or a commit's hash`)
	case strings.ContainsRune(a.Message, 0):
		return invalid("the message holds a NUL character", "take it out")
	case operation == "commit" && strings.TrimSpace(a.Message) == "":
		return invalid("a commit needs a message", `give "message"`)
	case (operation == "add" || operation == "reset") && len(a.Files) == 0:
		return invalid(operation+" needs files", `give "files", or "." for all of them`)
	case operation == "checkout" && a.Branch == "":
		return invalid("checkout needs a branch", `give "branch"`)
	case a.Branch != "" && operation != "checkout" && operation != "log" && operation != "init":
		return invalid(operation+` takes no "branch"`, `use checkout to change branch, with "create": true for a new one`)
	case len(a.Files) > 0 && (operation == "checkout" || operation == "init" || operation == "branch" || operation == "stash"):
		return invalid(operation+` takes no "files"`, `leave them out; a repository's folder goes in "repository"`)
	case operation == "log":
		return checkFormat(a.Format)
	}
	return nil
}

func (a arguments) folder() string { return filepath.Clean(a.Repository) }
