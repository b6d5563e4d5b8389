package boards

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
)

//go:embed catalogue/*.toml
var builtinFiles embed.FS

// Catalogue is the chips and boards that edgeclaw knows.
type Catalogue struct {
	chips   map[string]Chip
	boards  map[string]Board
	bridges map[string]string
}

type catalogueFile struct {
	Chips   map[string]Chip       `toml:"chips"`
	Boards  map[string]boardEntry `toml:"boards"`
	Bridges map[string]string     `toml:"bridges"`
}

type boardEntry struct {
	Name          string   `toml:"name"`
	Chip          string   `toml:"chip"`
	Protocol      string   `toml:"protocol"`
	Bauds         []int    `toml:"bauds"`
	MaxProgram    uint32   `toml:"max_program"`
	USB           []string `toml:"usb"`
	BootloaderUSB []string `toml:"bootloader_usb"`
	OpenOCD       string   `toml:"openocd"`
	DriveCodes    []string `toml:"drive_codes"`
}

// Builtin returns the catalogue that is compiled in.
func Builtin() *Catalogue {
	catalogue := &Catalogue{chips: map[string]Chip{}, boards: map[string]Board{}, bridges: map[string]string{}}
	paths, _ := fs.Glob(builtinFiles, "catalogue/*.toml")
	for _, path := range paths {
		text, _ := builtinFiles.ReadFile(path)
		var file catalogueFile
		if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file); err != nil {
			panic(fmt.Sprintf("boards: %s: %v", path, err)) // any test would have caught it
		}
		catalogue.add(file)
	}
	return catalogue
}

func (c *Catalogue) add(file catalogueFile) {
	maps.Copy(c.bridges, file.Bridges)
	for id, chip := range file.Chips {
		chip.ID = id
		c.chips[id] = chip
	}
	for id, entry := range file.Boards {
		board := Board{
			ID: id, Name: entry.Name, Chip: c.chips[entry.Chip],
			Protocol: entry.Protocol, Bauds: entry.Bauds, USB: entry.USB,
			BootloaderUSB: entry.BootloaderUSB, OpenOCD: entry.OpenOCD, DriveCodes: entry.DriveCodes,
		}
		board.MaxProgram = cmp.Or(entry.MaxProgram, board.Flash().Size)
		c.boards[id] = board
	}
}

// Boards lists the boards in order of id.
func (c *Catalogue) Boards() []Board {
	return slices.SortedFunc(maps.Values(c.boards), func(a, b Board) int { return strings.Compare(a.ID, b.ID) })
}

// Board finds a board by id, in any letter case. Its error is an [*Error].
func (c *Catalogue) Board(id string) (Board, error) {
	if board, ok := c.boards[strings.ToLower(id)]; ok {
		return board, nil
	}
	return Board{}, fault(names.Suggest(id, slices.Sorted(maps.Keys(c.boards))),
		"the catalogue has no board %s", names.Quote(id))
}

// ChipName names the chips that have this signature, or returns "" for none.
func (c *Catalogue) ChipName(signature string) string {
	var found []string
	for _, chip := range c.chips {
		if signature != "" && chip.Signature == signature {
			found = append(found, chip.Name)
		}
	}
	slices.Sort(found)
	return strings.Join(found, " or ")
}

// Bridge names the general USB serial bridge that has this "vendor:product" id,
// or returns "" for none.
func (c *Catalogue) Bridge(usbID string) string { return c.bridges[strings.ToLower(usbID)] }

// AddFile adds the entries in a user's file.
func (c *Catalogue) AddFile(name string, text []byte) error {
	var file catalogueFile
	if _, err := tomlfile.Decode(name, text, &file); err != nil {
		return err
	}
	c.add(file)
	return nil
}
