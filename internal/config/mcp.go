package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxMCPServers = 32
	// maxMCPName leaves room for a tool's name in the 64 characters of the whole.
	maxMCPName = 32
)

// MCP is the [mcp] table.
type MCP struct {
	Servers []MCPServer `toml:"servers"`
}

// MCPServer is one [[mcp.servers]] table.
type MCPServer struct {
	Name        string `toml:"name"`
	Description string `toml:"description"`
	Enabled     *bool  `toml:"enabled"`

	Command  string            `toml:"command"`
	Args     []string          `toml:"args"`
	Env      map[string]string `toml:"env"`
	Cwd      string            `toml:"cwd"`
	Read     []string          `toml:"read"`
	Network  bool              `toml:"network"`
	Sandbox  *bool             `toml:"sandbox"`
	MemoryMB int               `toml:"memory_mb"`

	URL      string            `toml:"url"`
	TokenEnv string            `toml:"token_env"`
	Headers  map[string]string `toml:"headers"`

	Risk         []string      `toml:"risk"`
	Tools        []string      `toml:"tools"`
	Timeout      time.Duration `toml:"timeout"`
	StartTimeout time.Duration `toml:"start_timeout"`
	IdleTimeout  time.Duration `toml:"idle_timeout"`
}

// MCPServers checks [[mcp.servers]], and returns the enabled ones with their paths
// resolved. Variables are left for later, since they may be the daemon's alone.
func (c *Config) MCPServers() (enabled []MCPServer, err error) {
	for i, server := range c.MCP.Servers {
		key := fmt.Sprint("mcp.servers.", i)
		err := cmp.Or(c.checkMCPName(key, i), c.checkMCPWay(key, server), c.checkMCPText(key, server), c.checkMCPCalls(key, server))
		if err != nil {
			return nil, err
		}
		if server.Enabled == nil || *server.Enabled {
			enabled = append(enabled, c.resolveMCP(server))
		}
	}
	return enabled, nil
}

func (c *Config) resolveMCP(s MCPServer) MCPServer {
	s.Args, s.Read = slices.Clone(s.Args), slices.Clone(s.Read)
	if strings.Contains(s.Command, "/") {
		c.resolve(&s.Command)
	}
	for i, arg := range s.Args {
		s.Args[i] = expandTilde(arg)
		c.resolve(&arg)
		// The server's own folder starts empty, so a script is meant beside the config.
		if info, err := os.Stat(arg); s.Cwd == "" && err == nil && info.Mode().IsRegular() && strings.ContainsAny(s.Args[i], "./") {
			s.Args[i] = arg
		}
	}
	for i := range s.Read {
		c.resolve(&s.Read[i])
	}
	c.resolve(&s.Cwd)
	return s
}

func (c *Config) checkMCPName(key string, index int) error {
	name := c.MCP.Servers[index].Name
	switch {
	case index == maxMCPServers:
		return c.Faultf(key, "take some out", "there are more than %d MCP servers", maxMCPServers)
	case name == "":
		return c.Faultf(key, `add one, as in name = "notes"`, "this MCP server has no name")
	case names.CheckDevice(name) != nil || len(name) > maxMCPName:
		return c.Faultf(key+".name", fmt.Sprintf("use 1 to %d letters, digits, _ or -", maxMCPName), "%s cannot be part of a tool's name", names.Quote(name))
	}
	for _, earlier := range c.MCP.Servers[:index] {
		// Otherwise a policy's mcp_a_* would cover the tools of a_b too.
		if a, b := strings.ToLower(earlier.Name+"_"), strings.ToLower(name+"_"); strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
			return c.Faultf(key+".name", "rename one; a - can take the place of a _", "the tools of %q and %q could not be told apart", earlier.Name, name)
		}
	}
	return nil
}

func (c *Config) checkMCPWay(key string, s MCPServer) error {
	if (s.Command == "") == (s.URL == "") {
		return c.Faultf(key, "set command to start a program, or url to reach a server that runs", "the MCP server %s needs either command or url", s.Name)
	}
	way, foreign := "url", []string{"token_env", "headers"}
	if s.URL != "" {
		way, foreign = "command", []string{"args", "env", "cwd", "read", "network", "sandbox", "memory_mb"}
	}
	for _, name := range foreign {
		if c.Has(key + "." + name) {
			return c.Faultf(key+"."+name, "take it out", "%s is only for a server that has a %s", name, way)
		}
	}
	if s.Sandbox != nil && !*s.Sandbox && c.Has(key+".network") && !s.Network {
		return c.Faultf(key+".network", "take out one of the two", "with sandbox = false, nothing can keep the server off the network")
	}
	if s.URL != "" && !strings.Contains(s.URL, "${") {
		if _, err := netguard.Parse(s.URL); err != nil {
			return c.Faultf(key+".url", tools.AsError(err).Hint, "%v", err)
		}
	}
	return c.checkVariable(key+".token_env", s.TokenEnv)
}

// checkMCPText quotes no value, since many are secrets.
func (c *Config) checkMCPText(key string, s MCPServer) error {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if names.CheckDevice(name) != nil || strings.Contains(name, "-") || strings.Contains(s.Env[name], "\x00") {
			return c.Faultf(key+".env", `write it as env = { API_KEY = "${API_KEY}" }`, "the variable %s is not valid", names.Quote(name))
		}
	}
	// A request with an idempotency key is one that net/http sends again by itself.
	own := strings.Fields("host content-length content-type accept transfer-encoding connection last-event-id idempotency-key x-idempotency-key")
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		switch lower := strings.ToLower(name); {
		case names.CheckDevice(name) != nil || hasControl(s.Headers[name]):
			return c.Faultf(key+".headers", `write one line, as in headers = { X-Api-Key = "${API_KEY}" }`, "the header %s is not valid", names.Quote(name))
		case slices.Contains(own, lower), strings.HasPrefix(lower, "mcp-"), lower == "authorization" && s.TokenEnv != "":
			return c.Faultf(key+".headers", "leave it out", "the header %s is edgeclaw's to set", name)
		}
	}
	return nil
}

func (c *Config) checkMCPCalls(key string, s MCPServer) error {
	var classes []string
	for _, class := range tools.Classes() {
		classes = append(classes, string(class))
	}
	for _, class := range s.Risk {
		if err := c.oneOf(key+".risk", strings.ToLower(class), classes...); err != nil {
			return err
		}
	}
	for _, glob := range s.Tools {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			return c.Faultf(key+".tools", `write the server's name for a tool, or a glob such as "get_*"`, "%s is not a valid glob", names.Quote(glob))
		}
	}
	switch {
	case c.Has(key+".risk") && len(s.Risk) == 0:
		return c.Faultf(key+".risk", `name a class, as in risk = ["read"], or take the line out`, "risk is empty")
	case c.Has(key+".tools") && len(s.Tools) == 0:
		return c.Faultf(key+".tools", "take the line out for all tools, or set enabled = false for none", "tools is empty")
	case s.MemoryMB > 65536:
		return c.Faultf(key+".memory_mb", "use up to 65536, or 0 for no limit", "memory_mb cannot be %d", s.MemoryMB)
	}
	return cmp.Or(
		c.CheckTime(key+".timeout", s.Timeout, time.Second, time.Hour),
		c.CheckTime(key+".start_timeout", s.StartTimeout, time.Second, time.Hour),
		c.CheckTime(key+".idle_timeout", s.IdleTimeout, time.Second, 30*24*time.Hour),
	)
}
