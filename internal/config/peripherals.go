package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	maxBoards        = 64
	minBaud, maxBaud = 300, 4_000_000
)

// Peripherals is the [peripherals] table.
type Peripherals struct {
	Enabled bool `toml:"enabled"`
	// DatasheetDir is where datasheet_search looks.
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

// BoardKey is the key of the board at this index.
func BoardKey(index int) string { return fmt.Sprint("peripherals.boards.", index) }

// BoardNamed finds a board's index, or -1.
func (c *Config) BoardNamed(name string) int {
	return slices.IndexFunc(c.Peripherals.Boards, func(b Board) bool { return strings.EqualFold(b.Name, name) })
}

// FreeName is a board's id, numbered from the second on: ZeroClaw's boards
// have no names.
func (c *Config) FreeName(id string) string {
	name := id
	for n := 2; c.BoardNamed(name) >= 0; n++ {
		name = fmt.Sprint(id, "-", n)
	}
	return name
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
