package boards

import (
	"cmp"
	"embed"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
)

//go:embed catalogue/*.toml
var builtinFiles embed.FS

// Catalogue is the chips, boards and USB bridges that edgeclaw knows.
type Catalogue struct {
	chips   map[string]Chip
	boards  map[string]boardEntry
	bridges map[string]string
}

type catalogueFile struct {
	Chips   map[string]Chip       `toml:"chips"`
	Boards  map[string]boardEntry `toml:"boards"`
	Bridges map[string]string     `toml:"bridges"`
}

// boardEntry names its chip, so that a board follows when the chip is replaced.
type boardEntry struct {
	Name          string   `toml:"name"`
	Chip          string   `toml:"chip"`
	Protocol      string   `toml:"protocol"`
	Bauds         []int    `toml:"bauds"`
	MaxProgram    uint32   `toml:"max_program"`
	USB           []string `toml:"usb"`
	BootloaderUSB []string `toml:"bootloader_usb"`
	FQBN          string   `toml:"fqbn"`
	OpenOCD       string   `toml:"openocd"`
	DriveCodes    []string `toml:"drive_codes"`
}

// Builtin returns the catalogue that is compiled in.
func Builtin() *Catalogue {
	catalogue := &Catalogue{}
	paths, _ := fs.Glob(builtinFiles, "catalogue/*.toml")
	for _, path := range paths {
		text, _ := builtinFiles.ReadFile(path)
		if err := catalogue.AddFile(path, text); err != nil {
			panic(err) // any test would have caught it
		}
	}
	return catalogue
}

// AddFile adds the chips, boards and bridges in a TOML file, which may use
// those already here, and replaces any that has the same id. At a fault nothing
// is added, and the error gives name, the line and the cause. No other method
// may run meanwhile.
func (c *Catalogue) AddFile(name string, text []byte) error {
	var entries catalogueFile
	file, err := tomlfile.Decode(name, text, &entries)
	if err != nil {
		return err
	}
	check := &entryCheck{file: file}
	next := &Catalogue{
		chips:   merge(check, "chips", c.chips, entries.Chips, check.chip),
		boards:  merge(check, "boards", c.boards, entries.Boards, check.boardEntry),
		bridges: merge(check, "bridges", c.bridges, entries.Bridges, check.bridge),
	}
	for _, id := range slices.Sorted(maps.Keys(next.boards)) {
		check.boardOnChip(next, id)
	}
	if check.first != nil {
		return check.first
	}
	*c = *next
	return nil
}

// merge returns old's entries and the added ones, which it checks and tidies.
func merge[T any](check *entryCheck, table string, old, added map[string]T, tidy func(id string, entry T) T) map[string]T {
	merged, seen := map[string]T{}, map[string]bool{}
	maps.Copy(merged, old)
	for _, spelling := range slices.Sorted(maps.Keys(added)) {
		id := strings.ToLower(spelling)
		check.table = table + "." + id
		check.require(!seen[id], "", "keep one of them", "it is here twice, in different letter case")
		merged[id], seen[id] = tidy(id, added[spelling]), true
	}
	return merged
}

func (c *Catalogue) board(id string) Board {
	entry := c.boards[id]
	board := Board{
		ID: id, Name: entry.Name, Chip: c.chips[entry.Chip], Protocol: entry.Protocol, Bauds: entry.Bauds,
		USB: entry.USB, BootloaderUSB: entry.BootloaderUSB, FQBN: entry.FQBN, OpenOCD: entry.OpenOCD, DriveCodes: entry.DriveCodes,
	}
	board.MaxProgram = cmp.Or(entry.MaxProgram, board.Flash().Size)
	return board
}

// Boards lists the boards in order of id.
func (c *Catalogue) Boards() []Board {
	var boards []Board
	for _, id := range slices.Sorted(maps.Keys(c.boards)) {
		boards = append(boards, c.board(id))
	}
	return boards
}

// Board finds a board by id, in any letter case. Its error is an [*Error].
func (c *Catalogue) Board(id string) (Board, error) {
	if _, ok := c.boards[strings.ToLower(id)]; ok {
		return c.board(strings.ToLower(id)), nil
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
