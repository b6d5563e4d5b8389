package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const pumpEntry = "[[peripherals.boards]]\nname = \"pump\"\nboard = \"arduino-uno\"\nbaud = 9600\n"

func adding(name string) func(*Draft) error {
	return func(d *Draft) error {
		return d.AddBoard([]Setting{{"name", name}, {"board", "arduino-uno"}, {"baud", 9600}})
	}
}

func removing(name string) func(*Draft) error {
	return func(d *Draft) error {
		_, err := d.RemoveBoard(name)
		return err
	}
}

func edited(t testing.TB, text string, change func(*Draft) error) (string, error) {
	home := Home(t.TempDir())
	testenv.Write(t, string(home), "config.toml", text)
	err := Edit(home, "", change)
	return string(testenv.Read(t, home.Config())), err
}

func TestAddKeepsTheFilesHabitsAndRemoveUndoesIt(t *testing.T) {
	const before = "# Größe 🐓\ndevice = \"shed\"  # by the pond\n\n[mqtt]\nbroker = \"tcp://broker:1883\"\n"
	ends := func(end string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
	}
	wide := func(first, second int) func(string) string {
		return func(text string) string {
			var file []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + ends("\r\n")(text))) {
				file = append(file, byte(unit>>first), byte(unit>>second))
			}
			return string(file)
		}
	}
	for name, save := range map[string]func(string) string{
		"LF": ends("\n"), "CRLF": ends("\r\n"), "CR": ends("\r"), "CRCRLF": ends("\r\r\n"), "UTF-16LE": wide(0, 8), "UTF-16BE": wide(8, 0),
		"BOM":              func(text string) string { return "\ufeff" + text },
		"DOS end mark":     func(text string) string { return text + "\x1a" },
		"no last line end": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"mixed line ends":  func(text string) string { return strings.Replace(text, "[mqtt]\n", "[mqtt]\r\n", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			after, err := edited(t, save(before), adding("pump"))
			if want := save(before + "\n" + pumpEntry); err != nil || after != want {
				t.Fatalf("got %q and %v, want %q", after, err, want)
			}
			if again, err := edited(t, after, removing("PUMP")); err != nil || again != save(before) {
				t.Errorf("removing gave %q and %v", again, err)
			}
		})
	}
}

func TestEditsTouchOnlyWhatTheyMust(t *testing.T) {
	const uno = "[[peripherals.boards]]\nboard = \"arduino-uno\"\n"
	for name, test := range map[string]struct {
		before string
		change func(*Draft) error
		after  string
	}{
		"an empty list makes way": {"[peripherals]\nboards = [] # none yet\n", adding("pump"), "[peripherals]\n# boards = [] # none yet\n\n" + pumpEntry},
		"the file's spelling is used": {"[Peripherals]\n", adding("pump"),
			"[Peripherals]\n\n" + strings.Replace(pumpEntry, "peripherals", "Peripherals", 1)},
		"lines of comment stay": {"# pump\n[[ peripherals.'boards' ]]\n# why\n  name = 'pump'\nboard = 'x'\n\n# next\n[mqtt]\n", removing("pump"),
			"# pump\n# why\n\n# next\n[mqtt]\n"},
		"a value of many lines goes whole": {pumpEntry + "path = '''\n[[peripherals.boards]]\n# text\n'''\n" + uno, removing("pump"), uno},
		"a default name does not move to another board": {uno + uno, removing("arduino-uno"),
			"[[peripherals.boards]]\nname = \"arduino-uno-2\"\nboard = \"arduino-uno\"\n"},
	} {
		if after, err := edited(t, test.before, test.change); err != nil || after != test.after {
			t.Errorf("%s: got %q and %v, want %q", name, after, err, test.after)
		}
	}
}

func TestARefusedEditLeavesTheFile(t *testing.T) {
	const inline = "[peripherals]\nboards = [{name = 'pump', board = 'arduino-uno'}]\n"
	for _, test := range []struct {
		before string
		change func(*Draft) error
		want   string
	}{
		{pumpEntry, adding("Pump"), `named "Pump" already`},
		{pumpEntry, adding("a b"), "not a valid name"},
		{pumpEntry, adding("\xff"), "not UTF-8"},
		{pumpEntry, removing("pomp"), `did you mean "pump"`},
		{"", removing("pump"), "it has no boards"},
		{"device = shed\n", adding("pump"), "line 1"},
		{inline, adding("fan"), "written in { }"},
		{inline, removing("pump"), "written in { }"},
		{"peripherals = {enabled = true}\n", adding("fan"), "written in { }"},
		{strings.Repeat("#", 256<<10), adding("fan"), "larger than the limit"},
		{pumpEntry, func(d *Draft) error { return errors.Join(adding("fan")(d), errors.New("second thoughts")) }, "second thoughts"},
	} {
		after, err := edited(t, test.before, test.change)
		if err == nil || !strings.Contains(err.Error()+tools.AsError(err).Hint, test.want) || after != test.before {
			t.Errorf("got %v, want %q and the file as it was", err, test.want)
		}
	}
}

func TestEditKeepsLinkModeAndOwner(t *testing.T) {
	home, elsewhere := Home(t.TempDir()), t.TempDir()
	target := testenv.Write(t, elsewhere, "shed.toml", "")
	testenv.Write(t, elsewhere, ".shed.toml.new", "left by a power cut")
	relative, _ := filepath.Rel(string(home), target)
	testenv.Must(t, errors.Join(os.Chmod(target, 0o664), os.Symlink(relative, home.Config())))
	owner := os.Getuid()
	if os.Chown(target, 1234, 1234) == nil {
		owner = 1234
	}
	testenv.Must(t, Edit(home, "", adding("pump")))

	info, err := os.Stat(target)
	testenv.Must(t, err)
	link, _ := os.Readlink(home.Config())
	files, _ := os.ReadDir(elsewhere)
	if link != relative || info.Mode() != 0o664 || int(info.Sys().(*syscall.Stat_t).Uid) != owner || len(files) != 1 || string(testenv.Read(t, target)) != pumpEntry {
		t.Errorf("link %q, mode %v, files %v", link, info.Mode(), files)
	}
	testenv.Must(t, os.Chmod(target, 0o444))
	if err := Edit(home, "", adding("fan")); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("a read-only file gave %v", err)
	}
}

func TestEditsAtOnceMakeThePrivateFileAndAllLand(t *testing.T) {
	home := Home(filepath.Join(t.TempDir(), "new"))
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() {
			if err := Edit(home, "", adding(fmt.Sprint("b", i))); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	settings, err := Load(home, "")
	testenv.Must(t, err)
	if info, _ := os.Stat(home.Config()); len(settings.Peripherals.Boards) != 8 || info.Mode() != 0o600 {
		t.Errorf("%d boards, mode %v", len(settings.Peripherals.Boards), info.Mode())
	}
}

func FuzzAddedTextStaysTextAndComesOutAgain(f *testing.F) {
	for _, text := range []string{"007", "true", `^v\d+ "x"$`, "a\"\n[policy.mqtt]\nallow = ['*']", "\r\x00\x1a\x7f\u0085\ufeff🐓", "'''"} {
		f.Add("# shed\r\n"+pumpEntry, text)
	}
	f.Add(string(testenv.Read(f, "../../config.toml.example")), "x")
	f.Fuzz(func(t *testing.T, file, text string) {
		settings, err := Parse("/home", "/config.toml", []byte(file))
		if err != nil || !utf8.ValidString(text) || !utf8.ValidString(file) {
			return
		}
		draft := &Draft{settings, splitDocument([]byte(file))}
		if got := string(draft.text.bytes()); got != file {
			t.Fatalf("with no edit the file became %q", got)
		}
		plain := draft.text.layout().inline == nil && !strings.Contains(file, "arduino-uno-") && strings.Count(file, "[[") < 2
		if !plain || settings.BoardNamed("added") >= 0 {
			return
		}
		testenv.Must(t, draft.AddBoard([]Setting{{"name", "added"}, {"board", "x"}, {"path", "/" + text}}))
		board, err := draft.RemoveBoard("added")
		if got := string(draft.text.bytes()); err != nil || board.Path != "/"+text || got != file {
			t.Errorf("got path %q, file %q and %v", board.Path, got, err)
		}
	})
}
