package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *Config) normalise() {
	lower := func(word *string) { *word = strings.ToLower(*word) }
	lower(&c.Model.Provider)
	lower(&c.Sandbox.Backend)
	c.resolve(&c.MQTT.CAFile, &c.MQTT.CertFile, &c.MQTT.KeyFile, &c.Peripherals.DatasheetDir)
	for _, entry := range c.PolicyEntries() {
		if class := strings.ToLower(*entry); slices.Contains(tools.Classes(), tools.Class(class)) {
			*entry = class
		}
	}
	for i := range c.Peripherals.Boards {
		board := &c.Peripherals.Boards[i]
		lower(&board.Board)
		lower(&board.Transport)
		lower(&board.Way)
		lower(&board.Boot0)
		lower(&board.Reset)
		c.resolve(&board.Path, &board.Drive, &board.ELF, &board.SVD)
		// Only ZeroClaw's configs have transport, and its boards run its firmware.
		if !c.file.Has(BoardKey(i) + ".resident") {
			board.Resident = board.Transport == "serial"
		}
		board.Name, board.Transport = cmp.Or(board.Name, c.FreeName(board.Board)), cmp.Or(board.Transport, "serial")
		board.Baud = cmp.Or(board.Baud, 115200)
	}
}

// resolve makes paths mean the same to the daemon and the CLI, wherever each runs.
func (c *Config) resolve(paths ...*string) {
	for _, path := range paths {
		if *path = expandTilde(*path); *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(filepath.Dir(c.Path), *path)
		}
	}
}

func expandTilde(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// check finds what is wrong in the file by itself. What takes a catalogue or a
// list of tools to judge is left to whoever has those.
func (c *Config) check() error {
	return cmp.Or(c.checkNames(), c.checkModel(), c.checkAgent(), c.checkMQTT(), c.checkPolicy(), c.checkBoards(),
		c.oneOf("sandbox.backend", c.Sandbox.Backend, "auto", "bubblewrap", "landlock", "none"))
}

func (c *Config) checkNames() error {
	if err := names.CheckDevice(c.Device); err != nil {
		return c.Faultf("device", "it becomes part of every MQTT topic", "device: %v", err)
	}
	for i, group := range c.Groups {
		if err := names.CheckDevice(group); err != nil {
			return c.Faultf(fmt.Sprint("groups.", i), `write it with no @, as in groups = ["farm"]`, "groups: %v", err)
		}
	}
	return nil
}
