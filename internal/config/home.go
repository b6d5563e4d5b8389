package config

import (
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Home is the absolute path of the folder that holds edgeclaw's files.
type Home string

// FindHome returns EDGECLAW_HOME, or else ~/.edgeclaw. It need not exist yet.
func FindHome() (Home, error) {
	folder := os.Getenv("EDGECLAW_HOME")
	if folder == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", tools.Errorf(BadConfig, "there is no folder for edgeclaw's files: %v", err).WithHint("set EDGECLAW_HOME")
		}
		folder = filepath.Join(user, ".edgeclaw")
	}
	folder, err := filepath.Abs(expandTilde(folder))
	return Home(folder), err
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
