package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Folder is where an MCP client's firmware may come from. The zero value allows none.
type Folder struct{ path string }

// OpenFolder takes the folder that the user named or, if that is "", the working
// folder. That one must be narrower than the user's home: some editors start a
// server there or in /, which is nobody's choice.
func OpenFolder(named string) (Folder, error) {
	path, err := filepath.Abs(named)
	if err == nil {
		_, err = os.Stat(path + "/.")
	}
	if err != nil {
		return Folder{}, tools.Errorf(tools.BadRequest, "the folder for firmware cannot be used: %v", err).WithHint("give your project's folder as --folder")
	}
	if named == "" {
		home, _ := os.UserHomeDir() // with none, only / is too wide
		here, _ := os.Stat(path)
		for wide := filepath.Join("/", home); ; wide = filepath.Dir(wide) {
			if there, _ := os.Stat(wide); os.SameFile(here, there) {
				return Folder{}, nil
			}
			if wide == "/" {
				break
			}
		}
	}
	return Folder{path}, nil
}

// describe tells a client, in a flashing tool's schema, what path means here.
func (f Folder) describe(schema json.RawMessage) json.RawMessage {
	var whole map[string]any
	_ = jsontext.Decode(schema, &whole) // it is an object
	properties, ok := whole["properties"].(map[string]any)
	if !ok {
		return schema
	}
	delete(properties, "staged")
	if delete(properties, "path"); f.path != "" {
		properties["path"] = map[string]string{"type": "string", "description": "a HEX, ELF, BIN, S-record or .ino file on this computer, within " + f.path}
	}
	properties[DebugData] = map[string]string{"type": "boolean", "description": "also send an ELF file's debug data, so that variables can be read by name"}
	described, _ := json.Marshal(whole) // it came from JSON
	return described
}

// load puts the file that a flash's path names in its place.
func (f Folder) load(args map[string]any) error {
	var name string
	for key, value := range args {
		if names.Fold(key) == "path" {
			if delete(args, key); value != nil {
				name = fmt.Sprint(value)
			}
		}
	}
	if name == "" {
		return nil
	}
	if isSet(args, "data") || isSet(args, "code") {
		return tools.Errorf(tools.InvalidArgs, "path does not go with data or code").WithHint("give one of them")
	}
	data, err := f.read(name)
	if err != nil {
		return err
	}
	if strings.EqualFold(filepath.Ext(name), ".ino") {
		args["code"] = plaintext.Decode(data)
	} else {
		args["data"] = data
	}
	if !isSet(args, "label") {
		args["label"] = fmt.Sprintf("%.100s", filepath.Base(name))
	}
	return nil
}

// read gives only firmware: any file would pass as a raw binary, and could be read back from the board.
func (f Folder) read(name string) ([]byte, error) {
	const widen = "the user can choose another folder with --folder, in the command that starts this server"
	if f.path == "" {
		return nil, tools.Errorf(tools.Denied, "no file may be sent, because this server was not started in a project's folder").WithHint(widen)
	}
	inside := name
	if filepath.IsAbs(name) {
		resolved, _ := filepath.EvalSymlinks(f.path)
		for _, root := range []string{f.path, resolved} {
			if relative, err := filepath.Rel(root, name); err == nil && filepath.IsLocal(relative) {
				inside = relative
			}
		}
	}
	data, err := workspace.New(f.path).ReadFile(inside, boards.MaxImageFile)
	if err != nil {
		failure := tools.AsError(err)
		failure.Message = strings.ReplaceAll(failure.Message, "the workspace", f.path)
		return nil, failure.WithHint("give a firmware file within %s; %s", f.path, widen)
	}
	endings := []string{".hex", ".ihex", ".ihx", ".elf", ".bin", ".srec", ".s19", ".s28", ".s37", ".mot", ".ino"}
	if len(data) == 0 || !slices.Contains(endings, strings.ToLower(filepath.Ext(name))) && !bytes.HasPrefix(data, []byte("\x7fELF")) {
		return nil, tools.Errorf(tools.InvalidArgs, "%s is not a firmware file", names.Quote(name)).
			WithHint("give an ELF file, or one that is not empty and ends in %s", strings.Join(endings, ", "))
	}
	return data, nil
}
