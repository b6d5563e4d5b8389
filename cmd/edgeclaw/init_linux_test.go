package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
)

// Bubblewrap shows the command a made-up /sys and /dev.
func TestInitFindsTheBoards(t *testing.T) {
	t.Parallel()
	bwrap, tree, h := testenv.Program(t, "bwrap", "bubblewrap"), usbtree.New(t), host{t, t.TempDir()}
	view := []string{"--cap-drop", "ALL", "--bind", "/", "/", "--bind", tree.Root + "/sys", "/sys", "--bind", tree.Root + "/dev", "/dev", "--setenv", "EDGECLAW_HOME", h.home}
	if output, err := exec.Command(bwrap, append(view, "true")...).CombinedOutput(); err != nil {
		testenv.Unsupported(t, "bubblewrap cannot run here: "+string(output))
	}
	view = append(view, "edgeclaw", "init")
	has := func(want string) {
		t.Helper()
		got := ""
		for _, board := range h.privateConfig().Peripherals.Boards {
			got += fmt.Sprintf("%s %s %s;", board.Name, board.Board, board.Serial+board.USBPort)
		}
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	tree.Plug(usbtree.Device{ID: "2341:0043", Serial: `0075"83\`, Position: "1-1", Ports: map[string]string{"ttyACM0": ""}})
	tree.Plug(usbtree.Device{ID: "1a86:7523", Position: "1-2", Ports: map[string]string{"ttyUSB0": ""}})
	tree.Plug(usbtree.Device{ID: "046d:c31c", Position: "1-3"})
	if output := testenv.Run(t, h.home, bwrap, view...); !strings.Contains(output, "USB port 1-2 was left out") {
		t.Error(output)
	}
	const uno = `arduino-uno arduino-uno 0075"83\;`
	has(uno)

	tree.Plug(usbtree.Device{ID: "2341:0043", Serial: "007584", Position: "1-4", Ports: map[string]string{"ttyACM1": ""}})
	s := h.interviewed(t, append([]string{"bwrap"}, view...)...)
	s.answer("Which board", "arduino-nano", "Its name", "arduino-uno")
	s.await("two boards are named")
	s.answer("  1  arduino-", "1", "Its name [arduino-", "pump", "Add it?", "n", "Broker", "", "Model server", "")
	if end := s.ends(0); !strings.Contains(end, "keep it in USB port 1-2") {
		t.Error(end)
	}
	has(uno + "pump " + h.privateConfig().Peripherals.Boards[1].Board + " 1-2;")

	testenv.Run(t, h.home, bwrap, append(view, "--replace", "--board", "fan=arduino-nano@1-2")...)
	has("fan arduino-nano 1-2;")

	testenv.Must(t, os.Chmod(tree.Port("ttyACM1"), 0))
	if output := testenv.Run(t, h.home, bwrap, view...); !regexp.MustCompile(`arduino-uno-2: .*ttyACM1`).MatchString(output) {
		t.Error(output)
	}
}
