package config

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/tools"
)

const homeVariable = "EDGECLAW_HOME"

// Home is the absolute path of the folder that holds edgeclaw's files.
type Home string

// FindHome returns EDGECLAW_HOME, or else the system daemon's folder, or else ~/.edgeclaw,
// which need not exist yet. A config in ~/.edgeclaw goes before the system daemon's, except
// for root, so that installing the package turns nobody's commands to other boards.
func FindHome() (Home, error) {
	home, err := findHome(systemHome)
	if err == nil {
		err = home.checkMember()
	}
	return home, err
}

func findHome(system Home) (Home, error) {
	if folder := os.Getenv(homeVariable); folder != "" {
		folder, err := filepath.Abs(expandTilde(folder))
		return Home(folder), err
	}
	own, err := userHome()
	preferOwn := err == nil && system.isGuest() && own.hasConfig()
	if _, _, installed := system.owner(); installed && !preferOwn {
		return system, nil
	}
	return own, err
}

func userHome() (Home, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return "", tools.Errorf(BadConfig, "there is no folder for edgeclaw's files: %v", err).WithHint("set EDGECLAW_HOME")
	}
	folder, err := filepath.Abs(filepath.Join(user, ".edgeclaw"))
	return Home(folder), err
}

func (h Home) hasConfig() bool {
	_, err := os.Lstat(h.Config())
	return err == nil
}

// Doubt names the other folder that [FindHome] could have meant, or is empty.
func (h Home) Doubt() string {
	own, err := userHome()
	if _, _, installed := systemHome.owner(); err != nil || !installed || os.Getenv(homeVariable) != "" || !own.hasConfig() {
		return ""
	}
	other := systemHome
	if h.IsSystem() {
		other = own
	}
	return fmt.Sprintf("using %s and not %s, which may want the same ports; set EDGECLAW_HOME to the one that you mean", h, other)
}

// Make creates the folder, for its owner alone, if it is not there.
func (h Home) Make() error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return tools.Errorf(BadConfig, "cannot make edgeclaw's folder: %v", err).
			WithHint("point EDGECLAW_HOME at a folder that you can write to")
	}
	return nil
}

// Config is where the config is, unless --config says otherwise.
func (h Home) Config() string { return filepath.Join(string(h), "config.toml") }

// Database is the bbolt file.
func (h Home) Database() string { return filepath.Join(string(h), "edgeclaw.db") }

// Workspace is the one folder that callers may read and write.
func (h Home) Workspace() string { return filepath.Join(string(h), "workspace") }

// Boards holds the user's own catalogue files.
func (h Home) Boards() string { return filepath.Join(string(h), "boards") }

// Downloads holds the downloads that are not finished.
func (h Home) Downloads() string { return filepath.Join(string(h), "downloads") }

// Skills is the folder of the installed skills.
func (h Home) Skills() string { return filepath.Join(string(h), "skills") }

// Plugins is the folder of the plug-in tools' descriptors.
func (h Home) Plugins() string { return filepath.Join(string(h), "tools") }

// MCPFolder holds each MCP server's list of tools, and its own folder.
func (h Home) MCPFolder() string { return filepath.Join(string(h), "mcp") }

// DatasheetCache is the folder of the text taken from datasheets.
func (h Home) DatasheetCache() string { return filepath.Join(string(h), "datasheet-cache") }

// WASMCache is the folder of the machine code made from plug-ins' modules.
func (h Home) WASMCache() string { return filepath.Join(string(h), "wasm-cache") }
