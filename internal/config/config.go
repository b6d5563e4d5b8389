// Package config reads config.toml. config.toml.example describes every key.
package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
	"github.com/edgeclaw/edgeclaw/tools"
)

// BadConfig is the code of every fault in the config.
const BadConfig tools.Code = "bad_config"

// Config is the settings, with defaults filled in.
type Config struct {
	Device        string        `toml:"device"`
	Groups        []string      `toml:"groups"`
	Model         Model         `toml:"model"`
	Agent         Agent         `toml:"agent"`
	Agents        []Delegate    `toml:"agents"`
	Memory        Memory        `toml:"memory"`
	Tasks         Tasks         `toml:"tasks"`
	MQTT          MQTT          `toml:"mqtt"`
	Fleet         Fleet         `toml:"fleet"`
	Signing       Signing       `toml:"signing"`
	Policy        Policy        `toml:"policy"`
	Sandbox       Sandbox       `toml:"sandbox"`
	Shell         Shell         `toml:"shell"`
	Docker        Docker        `toml:"docker"`
	Git           Git           `toml:"git"`
	WebFetch      WebFetch      `toml:"web_fetch"`
	HTTPRequest   HTTPRequest   `toml:"http_request"`
	WebSearch     WebSearch     `toml:"web_search"`
	Composio      Composio      `toml:"composio"`
	Proxy         Proxy         `toml:"proxy"`
	Browser       Browser       `toml:"browser"`
	PDF           PDF           `toml:"pdf"`
	Media         Media         `toml:"media"`
	Skills        Skills        `toml:"skills"`
	Plugins       Plugins       `toml:"plugins"`
	MCP           MCP           `toml:"mcp"`
	A2A           A2A           `toml:"a2a"`
	Peripherals   Peripherals   `toml:"peripherals"`
	Cron          []Job         `toml:"cron"`
	Watch         []Watch       `toml:"watch"`
	Outbox        Outbox        `toml:"outbox"`
	Channels      Channels      `toml:"channels"`
	Approvals     Approvals     `toml:"approvals"`
	HomeAssistant HomeAssistant `toml:"home_assistant"`
	State         State         `toml:"state"`
	Metrics       Metrics       `toml:"metrics"`

	Home Home
	// Path is the config file's, whether or not there is one.
	Path string
	file tomlfile.File
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	Backend               string `toml:"backend"`
	AllowRemoteUnconfined bool   `toml:"allow_remote_unconfined"`
}

// Load reads the file at path or, if path is empty, the one in home, which need
// not exist.
func Load(home Home, path string) (*Config, error) {
	optional := path == ""
	if optional {
		path = home.Config()
	}
	text, err := ReadFile(path)
	if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
		return nil, tools.Errorf(BadConfig, "cannot read the config: %v", err).WithHint("check its path, and that this user may read it")
	}
	return Parse(home, path, text)
}

// ReadFile reads enough of a TOML file to tell whether it is too large.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, tomlfile.MaxSize+1))
}

// Parse is Load for a file's text.
func Parse(home Home, path string, text []byte) (_ *Config, err error) {
	c := &Config{
		Device: hostName(), Home: home,
		Sandbox: Sandbox{Backend: "auto"}, Peripherals: Peripherals{Enabled: true},
	}
	if c.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if c.file, err = tomlfile.Decode(path, text, c); err != nil {
		return nil, Explain(err)
	}
	c.normalise()
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

// Has reports whether the file sets a key, written as "cron.0.schedule".
func (c *Config) Has(key string) bool { return c.file.Has(key) }

func hostName() string {
	host, _ := os.Hostname()
	if host, _, _ = strings.Cut(host, "."); names.CheckDevice(host) != nil {
		return "edgeclaw"
	}
	return host
}

// Faultf is a fault at a key's line. The key is written as "cron.0.schedule".
func (c *Config) Faultf(key, fix, format string, args ...any) error {
	return Explain(c.file.Faultf(key, fix, format, args...))
}

// Blame turns the error of whatever a table configures into a fault at the key
// that the error names.
func (c *Config) Blame(table string, err error) error {
	cause := tools.AsError(err)
	return Explain(c.file.Blame(table, cause.Message, cause.Hint))
}

// Explain gives a fault in a TOML file the code [BadConfig].
func Explain(err error) error {
	if fault, ok := errors.AsType[*tomlfile.Fault](err); ok {
		return &tools.Error{Code: BadConfig, Message: fault.Error(), Hint: fault.Fix}
	}
	return err
}
