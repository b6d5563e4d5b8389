// Package config reads config.toml. config.toml.example describes every key.
package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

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
	Policy        Policy        `toml:"policy"`
	Sandbox       Sandbox       `toml:"sandbox"`
	Peripherals   Peripherals   `toml:"peripherals"`
	Cron          []Job         `toml:"cron"`
	Watch         []Watch       `toml:"watch"`
	Outbox        Outbox        `toml:"outbox"`
	Channels      Channels      `toml:"channels"`
	Approvals     Approvals     `toml:"approvals"`
	HomeAssistant HomeAssistant `toml:"home_assistant"`
	State         State         `toml:"state"`

	Home Home
	// Path is the config file's, whether or not there is one.
	Path string
	file tomlfile.File
}

// MQTT is the [mqtt] table.
type MQTT struct {
	Broker      string            `toml:"broker"`
	Username    string            `toml:"username"`
	Password    string            `toml:"password"`
	PasswordEnv string            `toml:"password_env"`
	CAFile      string            `toml:"ca_file"`
	CertFile    string            `toml:"cert_file"`
	KeyFile     string            `toml:"key_file"`
	KeepAlive   time.Duration     `toml:"keep_alive"`
	MaxMessage  int               `toml:"max_message"`
	Listen      string            `toml:"listen"`
	Users       map[string]string `toml:"users"`
}

// On reports whether there is a broker to use.
func (m MQTT) On() bool { return m.Broker != "" || m.Listen != "" }

// Policy is the [policy.*] tables.
type Policy struct {
	CLI    Rules `toml:"cli"`
	Config Rules `toml:"config"`
	MQTT   Rules `toml:"mqtt"`
	MCP    Rules `toml:"mcp"`
	Model  Rules `toml:"model"`
}

// Rules is one [policy.*] table.
type Rules struct {
	Allow []string `toml:"allow"`
	Ask   []string `toml:"ask"`
	Deny  []string `toml:"deny"`
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	Backend               string `toml:"backend"`
	AllowRemoteUnconfined bool   `toml:"allow_remote_unconfined"`
}

// Peripherals is the [peripherals] table.
type Peripherals struct {
	Enabled bool `toml:"enabled"`
	// DatasheetDir is ZeroClaw's, and has no effect.
	DatasheetDir string  `toml:"datasheet_dir"`
	HistoryBytes int     `toml:"history_bytes"`
	Boards       []Board `toml:"boards"`
}

// Board is one [[peripherals.boards]] table.
type Board struct {
	Name           string `toml:"name"`
	Board          string `toml:"board"`
	Transport      string `toml:"transport"`
	Path           string `toml:"path"`
	Serial         string `toml:"serial"`
	USBPort        string `toml:"usb_port"`
	Baud           int    `toml:"baud"`
	BootloaderBaud int    `toml:"bootloader_baud"`
	Identify       string `toml:"identify"`
	Way            string `toml:"way"`
	GDB            string `toml:"gdb"`
	Drive          string `toml:"drive"`
	Boot0          string `toml:"boot0"`
	Reset          string `toml:"reset"`

	ELF  string `toml:"elf"`
	SVD  string `toml:"svd"`
	FQBN string `toml:"fqbn"`

	Resident bool              `toml:"resident"`
	Pins     map[string]string `toml:"pins"`
	Drivable []string          `toml:"drivable"`
	SafeHigh []string          `toml:"safe_high"`

	Values     map[string]Value             `toml:"values"`
	StaleAfter time.Duration                `toml:"stale_after"`
	Commands   map[string]map[string]string `toml:"commands"`

	Power *Power `toml:"power"`
	// Format is a uart's, such as "8E1".
	Format string `toml:"format"`
}

// Value is one entry of a board's values.
type Value struct {
	Key     string `toml:"key"`
	Pattern string `toml:"pattern"`
	Unit    string `toml:"unit"`
}

// Power is a board's power table: a host GPIO, or a command for each state.
type Power struct {
	GPIO string   `toml:"gpio"`
	On   []string `toml:"on"`
	Off  []string `toml:"off"`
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
