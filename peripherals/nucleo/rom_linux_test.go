package nucleo

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// romOnPTY is a chip in its bootloader, behind the system's own serial port.
func romOnPTY(t *testing.T, options Options) (way peripherals.Programmable, port string) {
	entry, chip := romChip(t, "nucleo-g071rb", "old")
	options.Board, options.Way, options.Place.Path = entry, "uart", filepath.Join(t.TempDir(), "port")
	chip.EnterBootloader()
	testenv.Must(t, chip.ServePTY(options.Place.Path))
	way, err := New(options)
	testenv.Must(t, err)
	t.Cleanup(func() { way.Close() })
	return way, options.Place.Path
}

func TestROMTakesOverFromStm32flashOnAPTY(t *testing.T) {
	t.Parallel()
	stm32flash := testenv.Program(t, "stm32flash", "stm32flash")
	way, port := romOnPTY(t, Options{})
	address, theirs := romFirstUnit(way.Board(), "theirs")
	testenv.Run(t, "", stm32flash, "-m", "8n1", "-b", "115200", "-w", testenv.Write(t, t.TempDir(), "theirs.bin", theirs), port)

	var console romConsole
	_, err := way.(peripherals.Talker).Listen(t.Context(), &console)
	testenv.Must(t, err)
	link, err := way.Connect(t.Context(), peripherals.ForFlashing)
	testenv.Must(t, err)
	got := make([]byte, len(theirs))
	if err := link.Read(t.Context(), "flash", address, got); !bytes.Equal(got, theirs) {
		t.Errorf("did not read what stm32flash wrote: %v", err)
	}
	_, ours := romFirstUnit(way.Board(), "ours")
	testenv.Must(t, link.Write(t.Context(), address, ours))
	testenv.Must(t, link.Close(t.Context()))
	var printed string
	testenv.Eventually(t, "a line", func() bool { printed += console.take(); return strings.Contains(printed, "\n") })
	if !strings.HasPrefix(printed, "ours\r\n") {
		t.Errorf("the console got %q", printed)
	}
}

func TestROMNamesALineThatThePortLacks(t *testing.T) {
	t.Parallel()
	way, _ := romOnPTY(t, Options{Boot0: "!dtr", Reset: "rts"})
	_, err := way.Connect(t.Context(), peripherals.ForFlashing)
	romWantError(t, err, tools.Unavailable, "no DTR")
}
