package client

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
)

// isOutOfDate reports whether a command, which may have idled for days, holds the
// state with a config or plug-ins that have been edited since.
func (c *Client) isOutOfDate(server socket.Server) bool {
	return !server.Daemon && os.Getenv(LeaseVariable) == "" && c.sources() != server.Sources
}

// sources differs once the files have changed that a daemon would need SIGHUP for. It
// leaves out the times of plug-ins' modules, which are read at each call.
func (c *Client) sources() string {
	hash := fnv.New64a()
	fmt.Fprintln(hash, c.configTime().UnixNano())
	entries, _ := os.ReadDir(c.Home.Plugins()) // there may be none
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || name == "__pycache__" {
			continue
		}
		fmt.Fprintln(hash, name)
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			fmt.Fprintln(hash, modified(filepath.Join(c.Home.Plugins(), name)).UnixNano())
		}
	}
	return fmt.Sprint(hash.Sum64())
}

func (c *Client) configTime() time.Time { return modified(cmp.Or(c.ConfigPath, c.Home.Config())) }

// modified is zero for a file that is not there.
func modified(path string) time.Time {
	file, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return file.ModTime()
}
