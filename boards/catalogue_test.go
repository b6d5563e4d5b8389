package boards

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
)

var update = flag.Bool("update", false, "rewrite the table in docs/boards.md")

func TestEveryBoardsUnitsFillItsProgramArea(t *testing.T) {
	for _, board := range Builtin().Boards() {
		next := uint64(board.Flash().Start)
		for _, unit := range board.Units() {
			if uint64(unit.Start) != next {
				t.Errorf("%s has a gap before %v", board.ID, unit)
			}
			next = unit.End()
		}
		if board.MaxProgram == 0 || next != board.ProgramArea().End() {
			t.Errorf("%s's units end at 0x%x, and its program area is %v", board.ID, next, board.ProgramArea())
		}
	}
}

func TestAnImageMustFitTheProgramArea(t *testing.T) {
	for _, test := range []struct {
		board string
		span  Span
		cause string
	}{
		{"arduino-uno", Span{0, 32256}, ""},
		{"arduino-uno", Span{0, 32257}, "reaches into the bootloader"},
		{"arduino-nano", Span{30720, 1}, "reaches into the bootloader"},
		{"arduino-uno", Span{0, 40000}, "too large"},
		{"arduino-uno", Span{0x08000000, 4}, "outside the ATmega328P's flash"},
	} {
		board, _ := Builtin().Board(test.board)
		err := Image{Segments: []Segment{{test.span.Start, make([]byte, test.span.Size)}}}.Fits(board)
		wantVerdict(t, err, test.cause)
	}
}

func TestTheManualListsEveryBoard(t *testing.T) {
	const begin, end = "<!-- boards -->\n", "<!-- /boards -->"
	table := "| `board` | Name | Chip | Largest program | Protocol | Bootloader speeds, in the order tried |\n|---|---|---|---|---|---|\n"
	for _, board := range builtin().Boards() {
		table += fmt.Sprintf("| `%s` | %s | %s | %d bytes | `%s` | %s |\n", board.ID, board.Name, board.Chip.Name,
			board.MaxProgram, board.Protocol, strings.ReplaceAll(strings.Trim(fmt.Sprint(board.Bauds), "[]"), " ", ", "))
	}
	before, rest, _ := strings.Cut(string(testenv.Read(t, "../docs/boards.md")), begin)
	listed, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("docs/boards.md lacks the lines %q and %q", begin, end)
	case *update:
		testenv.Write(t, "../docs", "boards.md", before+begin+table+end+after)
	case listed != table:
		t.Error("the table in docs/boards.md is out of date: run go test ./boards -run Manual -update")
	}
}

func TestBridgesAreKnownInAnyLetterCase(t *testing.T) {
	for id, want := range map[string]string{"1a86:7523": "CH340", "10C4:EA60": "CP210x", "2341:0043": "", "": ""} {
		if got := builtin().Bridge(id); got != want {
			t.Errorf("%q is %q, want %q", id, got, want)
		}
	}
}

func TestTheManualsExampleLoadsHoweverItWasSaved(t *testing.T) {
	_, text, _ := strings.Cut(string(testenv.Read(t, "../docs/catalogue.md")), "```toml\n")
	text, _, _ = strings.Cut(text, "```")
	want := Builtin()
	testenv.Must(t, want.AddFile("mine.toml", []byte(text)))
	if pill, err := want.Board("black-pill"); err != nil || len(pill.Units()) != 6 || pill.Chip.Signature != "423" {
		t.Errorf("got %+v, %v", pill, err)
	}
	if node, err := want.Board("shed-node"); err != nil || node.Chip.Name != "ATmega328P" || node.MaxProgram != 32256 {
		t.Errorf("got %+v, %v", node, err)
	}
	shouted := strings.NewReplacer("\n", "\r\n\r\n", "shed-node", "Shed-Node", "stm32f401cc", "STM32F401CC", "Cortex", "CORTEX",
		`"flash"`, `"FLASH"`, "stk500v1", "STK500v1", "bauds", "Bauds", "1a86", "1A86")
	got := Builtin()
	if err := got.AddFile("mine.toml", []byte("\ufeff"+shouted.Replace(text))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("saved another way it differs: %v", err)
	}
}

const ownEntries = `[chips.mine]
name = "Mine"
core = "AVR"
signature = "1e9705"
regions = [
  { name = "flash", size = 131072, erase = [{ count = 512, size = 256 }] },
  { name = "sram", start = 0x100, size = 16384 },
]
[boards.my-board]
name = "My board"
chip = "mine"
protocol = "stk500v1"
bauds = [115200]
max_program = 130048
usb = ["2341:0043"]
[chips.arm]
name = "Arm"
core = "Cortex-M3"
regions = [
  { name = "flash", start = 0x08000000, size = 98304, erase = [{ count = 1, size = 65536 }, { count = 2, size = 16384 }] },
  { name = "sram", start = 0x20000000, size = 8192 },
]
[boards.arm]
name = "小屋の温度と湿度を測って一分ごとに知らせるための基板"
chip = "arm"
protocol = "stm32"
bauds = [9600]
max_program = 81920
openocd = "target/stm32f1x.cfg"
[bridges]
"1a86:5523" = "CH341"
`

func TestABadEntryIsRefusedAtItsLineAndAddsNothing(t *testing.T) {
	testenv.Must(t, Builtin().AddFile("mine.toml", []byte(ownEntries)))
	for _, test := range []struct {
		from, to string
		line     int
		cause    string
	}{
		{`"Mine"`, `"a\nb"`, 2, "the name is not one line"},
		{`"Mine"`, `"` + strings.Repeat("棚", 101) + `"`, 2, "up to 100 characters"},
		{`name = "Mine"`, "", 1, "the name is missing"},
		{`"AVR"`, `"Z80"`, 3, `core cannot be "Z80"`},
		{`"1e9705"`, `"1E 97 05"`, 4, "signature cannot be"},
		{"count = 512", "count = 511", 6, "the erase units make 130816 bytes, and the flash has 131072"},
		{"count = 512, size = 256", "count = 512, size = 0", 6, "power of two"},
		{"count = 512, size = 256", "count = 16777728, size = 256", 6, "the limit is 65536"},
		{"count = 512, size = 256", "count = 128, size = 1024", 6, "one page size"},
		{"size = 131072", "size = 0x40000000", 6, "larger than the limit"},
		{`"sram", start = 0x100`, `"ram", start = 0x100`, 5, "no region named sram"},
		{`"sram", start = 0x100`, `"Flash", start = 0x100`, 7, "two regions are named flash"},
		{"boards.my-board", `boards."my board"`, 9, "the id is unusable"},
		{"boards.my-board", `boards.ARM`, 9, "twice"},
		{`chip = "mine"`, `chip = "mien"`, 11, `there is no chip "mien"`},
		{`"stk500v1"`, `"stk500"`, 12, "protocol cannot be"},
		{`"stk500v1"`, `"stm32"`, 12, "its chip's core is AVR"},
		{"bauds = [115200]", "baud = [115200]", 13, "unknown key"},
		{"[115200]", "[]", 13, "1 to 8 speeds"},
		{"[115200]", "[115]", 13, "115 is no speed"},
		{"130048", "130050", 14, "ends inside an erase unit"},
		{"130048", "262144", 12, "only the first 128 KiB"},
		{"max_program = 130048", "", 9, "no room for its bootloader"},
		{`"2341:0043"`, `"2341:43"`, 15, `usb cannot be "2341:43"`},
		{"start = 0x08000000, ", "", 20, "does not start at 0x0"},
		{"0x20000000", "0x08001000", 21, "sram overlaps flash"},
		{"0x20000000", "0xfffff000", 21, "past the end of the address space"},
		{"81920", "16384", 28, "ends inside an erase unit"},
		{"81920", "0", 28, "cannot be 0"},
		{"81920", "114688", 28, "its flash has 98304 bytes"},
		{"target/stm32f1x.cfg", "[exit].cfg", 29, "openocd cannot be"},
		{"1a86:5523", "1a86", 31, "its id cannot be"},
		{"chips.mine", "chips.stm32f401re", 11, "there is no chip"},
		{"[chips.mine]", "[chips.mine", 1, ""},
	} {
		catalogue := *builtin()
		err := catalogue.AddFile("mine.toml", []byte(strings.Replace(ownEntries, test.from, test.to, 1)))
		fault, ok := errors.AsType[*tomlfile.Fault](err)
		if !ok || fault.Line != test.line || !strings.Contains(fault.Cause, test.cause) || fault.Fix == "" {
			t.Errorf("with %s: got %v, want line %d: %s", test.to, err, test.line, test.cause)
		}
		if !reflect.DeepEqual(&catalogue, Builtin()) {
			t.Errorf("with %s the catalogue changed", test.to)
		}
	}
}

func TestBuiltinBoardsFollowAReplacedChip(t *testing.T) {
	chip, _, _ := strings.Cut(strings.Replace(ownEntries, "mine", "atmega328p", 1), "[boards")
	catalogue := Builtin()
	testenv.Must(t, catalogue.AddFile("mine.toml", []byte(chip)))
	if uno, _ := catalogue.Board("arduino-uno"); uno.Chip.Name != "Mine" {
		t.Errorf("the Uno has the %s", uno.Chip.Name)
	}
	small := strings.NewReplacer("131072", "16384", "512", "64").Replace(chip)
	if err := catalogue.AddFile("mine.toml", []byte(small)); err == nil || !strings.Contains(err.Error(), "line 1: ") {
		t.Errorf("a chip too small for its boards gave %v", err)
	}
}

// checkEntries wants a fault, or else boards that the rest of the package can work with.
func checkEntries(t *testing.T, text []byte) {
	catalogue := *builtin()
	if err := catalogue.AddFile("mine.toml", text); err != nil {
		if fault, ok := errors.AsType[*tomlfile.Fault](err); !ok || fault.Fix == "" {
			t.Errorf("%v has no fix", err)
		}
		return
	}
	for _, board := range catalogue.Boards() {
		if units := board.Units(); len(units) == 0 || units[len(units)-1].End() != board.ProgramArea().End() {
			t.Errorf("%s's units do not fill its program area:\n%s", board.ID, text)
		}
	}
}

func TestNoChangedDigitMakesAnUnusableBoard(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for i, digit := range ownEntries {
		if digit >= '0' && digit <= '9' {
			checkEntries(t, slices.Concat([]byte(ownEntries[:i]), fmt.Append(nil, random.IntN(20)), []byte(ownEntries[i+1:])))
		}
	}
}

func FuzzAddFile(f *testing.F) {
	f.Add([]byte(ownEntries))
	f.Fuzz(checkEntries)
}

func BenchmarkBuiltin(b *testing.B) {
	for b.Loop() {
		Builtin()
	}
}
