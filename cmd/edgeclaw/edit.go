package main

import (
	"fmt"
	"os"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/tty"
)

// edit is what was done to the config.
type edit struct {
	Name   string         `json:"name"`
	Entry  map[string]any `json:"entry,omitempty"`
	Config string         `json:"config"`
	// ReloadNeeded is set when a daemon is running on the old config.
	ReloadNeeded bool     `json:"reload_needed"`
	Notes        []string `json:"notes,omitempty"`
	text         string
}

// editConfig is no tool, because whoever may edit the config may do anything.
func (c *cli) editConfig(change func(*config.Draft) (edit, error)) error {
	home, err := c.homeToEdit()
	if err != nil {
		return err
	}
	var done edit
	err = config.Edit(home, c.configPath, func(draft *config.Draft) (err error) {
		done, err = change(draft)
		done.Config = draft.Path
		return err
	})
	if err != nil {
		return err
	}
	server, running := daemonOn(home, done.Config)
	done.ReloadNeeded = running
	if c.json {
		return c.printReply(done)
	}
	fmt.Fprintln(&c.out, tty.Printable(done.text))
	for _, note := range done.Notes {
		c.terminal.note(note)
	}
	if done.ReloadNeeded {
		c.terminal.note(reloadNote(server))
	}
	return nil
}

// daemonOn finds a daemon that runs on the config at path.
func daemonOn(home config.Home, path string) (_ socket.Server, running bool) {
	conn, err := socket.Dial(string(home))
	if err != nil {
		return socket.Server{}, false
	}
	defer conn.Close()
	return conn.Server, conn.Server.Daemon && sameFile(conn.Server.Config, path)
}

func reloadNote(daemon socket.Server) string {
	return "the daemon still has the old config: `" + daemon.ReloadCommand() + "` applies the new one"
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
