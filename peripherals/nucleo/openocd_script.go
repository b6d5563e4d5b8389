package nucleo

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// probe finds the board's ST-Link. It never picks among several.
func (w *debugWay) probe() (usb.Device, error) {
	const standAlone = "0483:3748"
	isProbe := func(d usb.Device) bool { return d.ID == standAlone || slices.Contains(w.options.Board.USB, d.ID) }
	place := w.options.Place
	if place != (peripherals.Place{}) {
		device, err := w.finder.Device()
		_, noConsole := os.Stat(place.Path)
		switch {
		case err == nil && isProbe(device):
			return device, nil
		case place.Serial == "" && place.USBPort == "" && noConsole == nil:
			// The console is on another adapter, and says nothing about the probe.
		case err != nil:
			return usb.Device{}, err
		default:
			return usb.Device{}, tools.Errorf(peripherals.WrongBoard, "%s is not an ST-Link but %s", w.finder, device.ID).
				WithHint("`edgeclaw hardware discover` shows what is plugged in; for another kind of probe, start its GDB server and set gdb in config.toml")
		}
	}
	probes := slices.DeleteFunc(w.finder.Bus.Devices(), func(d usb.Device) bool { return !isProbe(d) })
	switch len(probes) {
	case 0:
		return usb.Device{}, tools.Errorf(peripherals.PortMissing, "no ST-Link is plugged in").
			WithHint("check the board's cable (some only charge), or set gdb in config.toml to a running GDB server")
	case 1:
		return probes[0], nil
	}
	var choices []string
	for _, probe := range probes {
		choices = append(choices, fmt.Sprintf("serial %q in usb_port %q", probe.Serial, probe.Position))
	}
	return usb.Device{}, tools.Errorf(peripherals.WrongBoard, "%d ST-Links are plugged in, and any could be %s", len(probes), w.options.Name).
		WithHint("set its serial or usb_port in config.toml: %s", strings.Join(choices, ", "))
}

// openOCDScript is the Tcl that makes OpenOCD serve one probe's chip, and no more.
func openOCDScript(probe usb.Device, target string, purpose peripherals.Purpose) []string {
	script := []string{
		"bindto 127.0.0.1", "gdb_port 0", "tcl_port disabled", "telnet_port disabled",
		"source [find interface/stlink.cfg]",
		`if {[adapter name] eq "hla"} {transport select hla_swd} else {transport select swd}`,
		"adapter usb location " + tclWord(probe.Position),
	}
	// An old ST-Link's serial number is raw bytes, which Linux and OpenOCD spell differently.
	if probe.Serial != "" && !strings.ContainsFunc(probe.Serial, func(r rune) bool { return r < ' ' || r > '~' }) {
		script = append(script, "adapter serial "+tclWord(probe.Serial))
	}
	script = append(script, "source [find "+tclWord(target)+"]")
	// Its last act frees a core that is still halted, as after this process is killed.
	const atExit = `lappend pre_shutdown_commands {catch {if {[[target current] curstate] eq "halted"} {%s}}}`
	if purpose == peripherals.ForFlashing {
		return append(script, fmt.Sprintf(atExit, "reset run"), "reset_config srst_only srst_nogate connect_assert_srst", "init", "reset init")
	}
	return append(script, fmt.Sprintf(atExit, "resume"), "init")
}

// tclWord makes any text one word that Tcl does not interpret.
func tclWord(text string) string {
	var word strings.Builder
	for _, c := range []byte(text) {
		if letter := c | 0x20; 'a' <= letter && letter <= 'z' || '-' <= c && c <= '9' || c == '_' {
			word.WriteByte(c)
		} else {
			fmt.Fprintf(&word, `\%03o`, c)
		}
	}
	return `"` + word.String() + `"`
}
