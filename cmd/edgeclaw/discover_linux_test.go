package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
)

// Bubblewrap shows the command a made-up /sys and /dev.
func TestTheLinesThatDiscoverPrintsAddTheBoards(t *testing.T) {
	bwrap, tree, home := testenv.Program(t, "bwrap", "bubblewrap"), usbtree.New(t), t.TempDir()
	view := []string{"--bind", "/", "/", "--bind", tree.Root + "/sys", "/sys", "--bind", tree.Root + "/dev", "/dev", "--setenv", "EDGECLAW_HOME", home}
	if output, err := exec.Command(bwrap, append(view, "true")...).CombinedOutput(); err != nil {
		testenv.Unsupported(t, "bubblewrap cannot run here: "+string(output))
	}
	run := func(line, want string) []string {
		t.Helper()
		output := testenv.Run(t, home, bwrap, append(view, strings.Fields(line)...)...)
		match := regexp.MustCompile(want).FindStringSubmatch(output)
		if match == nil {
			t.Fatalf("%s printed no %q:\n%s", line, want, output)
		}
		return match
	}
	run("edgeclaw hardware discover", "nothing is plugged in")
	uno := usbtree.Device{ID: "2341:0043", Product: "Uno", Serial: "007583", Position: "1-1.2", Ports: map[string]string{"ttyACM0": ""}}
	tree.Plug(uno)
	run("edgeclaw peripheral add", `serial = "007583"`)

	tree.Plug(usbtree.Device{ID: "1a86:7523", Product: "USB Serial", Position: "1-1.3", Ports: map[string]string{"ttyUSB0": ""}})
	line := run("edgeclaw hardware discover", `(?s)/dev/ttyACM0 +arduino-uno +arduino-uno\n.*one of \d.*\n  (edgeclaw [^\n]*)`)[1]
	run(strings.Replace(line, "BOARD", "arduino-nano", 1), `usb_port = "1-1.3"`)

	tree.Unplug(uno.Position)
	uno.Position, uno.Ports = "1-1.4", map[string]string{"ttyACM1": ""}
	tree.Plug(uno)
	run("edgeclaw peripheral list", `arduino-uno +present.*/dev/ttyACM1`)
	run("edgeclaw hardware discover --json", `"by_id":"/dev/serial/by-id/usb-1a86_USB_Serial-if00-port0","configured":"arduino-nano"`)
}
