package config

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxBoards        = 64
	minBaud, maxBaud = 300, 4_000_000
)

func (c *Config) normalise() {
	lower := func(word *string) { *word = strings.ToLower(*word) }
	lower(&c.Model.Provider)
	lower(&c.Sandbox.Backend)
	c.resolve(&c.MQTT.CAFile, &c.MQTT.CertFile, &c.MQTT.KeyFile)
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
		board.Name, board.Transport = cmp.Or(board.Name, c.defaultName(board.Board)), cmp.Or(board.Transport, "serial")
		board.Baud = cmp.Or(board.Baud, 115200)
	}
}

// defaultName is a board's id, numbered from the second on: ZeroClaw's boards
// have no names.
func (c *Config) defaultName(id string) string {
	name := id
	for n := 2; slices.ContainsFunc(c.Peripherals.Boards, func(b Board) bool { return strings.EqualFold(b.Name, name) }); n++ {
		name = fmt.Sprint(id, "-", n)
	}
	return name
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

// PolicyEntries yields every entry of every [policy.*] list, with its key.
func (c *Config) PolicyEntries() iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		p := c.Policy
		for table, rules := range []Rules{p.CLI, p.Config, p.MQTT, p.MCP, p.Model} {
			for list, entries := range [][]string{rules.Allow, rules.Ask, rules.Deny} {
				for i := range entries {
					key := fmt.Sprintf("policy.%s.%s.%d",
						[]string{"cli", "config", "mqtt", "mcp", "model"}[table], []string{"allow", "ask", "deny"}[list], i)
					if !yield(key, &entries[i]) {
						return
					}
				}
			}
		}
	}
}

// check finds what is wrong in the file by itself. What takes a catalogue or a
// list of tools to judge is left to whoever has those.
func (c *Config) check() error {
	return cmp.Or(c.checkNames(), c.checkModel(), c.checkAgent(), c.checkMQTT(), c.checkPolicy(), c.checkBoards(),
		c.oneOf("sandbox.backend", c.Sandbox.Backend, "auto", "bubblewrap", "landlock", "none"))
}

func (c *Config) oneOf(key, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return c.Faultf(key, names.Suggest(value, choices), "%s cannot be %s", key[strings.LastIndex(key, ".")+1:], names.Quote(value))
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

func (c *Config) checkMQTT() error {
	switch m := c.MQTT; {
	case m.Broker != "" && m.Listen != "":
		return c.Faultf("mqtt.listen", "keep broker to use another broker, or listen to be one", "[mqtt] has both broker and listen")
	case m.Password != "" && m.PasswordEnv != "":
		return c.Faultf("mqtt.password_env", "keep one of them", "[mqtt] has both password and password_env")
	case len(m.Users) > 0 && m.Listen == "":
		return c.Faultf("mqtt.users", "to log in to another broker, set username and password under [mqtt]",
			"[mqtt.users] is for edgeclaw's own broker, and listen is not set")
	case m.Listen != "" && m.Username+m.Password+m.PasswordEnv+m.CAFile+m.CertFile+m.KeyFile != "":
		return c.Faultf("mqtt.listen", "edgeclaw's own broker has no TLS, and takes its logins from [mqtt.users]",
			"[mqtt] has listen beside a login or TLS file, which only broker uses")
	}
	return c.checkVariable("mqtt.password_env", c.MQTT.PasswordEnv)
}

// checkVariable does not quote the value, since a wrong one is often the secret.
func (c *Config) checkVariable(key, name string) error {
	if name == "" || names.CheckDevice(name) == nil && !strings.Contains(name, "-") {
		return nil
	}
	return c.Faultf(key, "put the secret in an environment variable, and its name here, with no $", "%s is not a variable's name", key)
}

// Secret reads the environment variable that key names, if it names one.
func (c *Config) Secret(key, variable string) (string, error) {
	secret := strings.TrimSpace(os.Getenv(variable))
	if variable != "" && secret == "" {
		return "", c.Faultf(key, "set it in the environment that edgeclaw starts in", "the variable that %s names is not set", key)
	}
	return secret, nil
}

func (c *Config) checkPolicy() error {
	for key, entry := range c.PolicyEntries() {
		if _, err := path.Match(*entry, ""); err != nil || *entry == "" {
			return c.Faultf(key, `write a class, a tool's name or a glob such as "hardware_*"`, "%s is not a valid policy entry", names.Quote(*entry))
		}
	}
	return nil
}

func (c *Config) checkBoards() error {
	for i, board := range c.Peripherals.Boards {
		key := BoardKey(i)
		if i == maxBoards {
			return c.Faultf(key, "share them among several hosts", "there are more than %d boards", maxBoards)
		}
		if board.Board == "" {
			return c.Faultf(key, `add its kind, as in board = "arduino-uno"`, "this entry has no board")
		}
		if err := names.CheckDevice(board.Name); err != nil {
			return c.Faultf(key+".name", `set a name such as "pump"`, "%v", err)
		}
		if board.USBPort != "" && !regexp.MustCompile(`^\d+-\d+(\.\d+)*$`).MatchString(board.USBPort) {
			return c.Faultf(key+".usb_port", "write it as `edgeclaw hardware discover` does, such as \"1-1.2\"", "usb_port cannot be %s", names.Quote(board.USBPort))
		}
		for name, baud := range map[string]int{"baud": board.Baud, "bootloader_baud": cmp.Or(board.BootloaderBaud, minBaud)} {
			if baud < minBaud || baud > maxBaud {
				return c.Faultf(key+"."+name, fmt.Sprintf("use %d to %d", minBaud, maxBaud), "%s cannot be %d", name, baud)
			}
		}
		for _, earlier := range c.Peripherals.Boards[:i] {
			if strings.EqualFold(earlier.Name, board.Name) {
				return c.Faultf(key+".name", "give each its own name", "two boards are named %q", board.Name)
			}
			if shared := sharedPlace(earlier, board); shared != "" {
				return c.Faultf(key+"."+shared, "give each its own port", "%s and %s have the same %s", earlier.Name, board.Name, shared)
			}
		}
	}
	return nil
}

// sharedPlace returns the key by which two entries mean one board, or "".
func sharedPlace(a, b Board) string {
	switch {
	case a.Path != "" && a.Path == b.Path:
		return "path"
	case a.USBPort != "" && a.USBPort == b.USBPort:
		return "usb_port"
	case a.Serial != "" && strings.EqualFold(a.Serial, b.Serial) && (a.USBPort == "" || b.USBPort == ""):
		return "serial"
	case a.GDB != "" && a.GDB == b.GDB:
		return "gdb"
	case a.Drive != "" && a.Drive == b.Drive:
		return "drive"
	}
	return ""
}

// BoardKey is the key of the board at this index.
func BoardKey(index int) string { return fmt.Sprint("peripherals.boards.", index) }
