package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTextTypedAheadAnswersNoCommandsQuestion(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		h := prepare(newHost(t, "policy.cli.ask = ['write']"))
		for answer, outcome := range map[string]string{"n": "not approved", "y\x03": "cancelled"} {
			terminal := h.atTerminal(t, "call", "file_write", "path=made", "content=x", "--json")
			terminal.enter("y")
			terminal.await("[y/N]")
			terminal.enter(answer)
			terminal.await(outcome)
		}
		if _, err := os.Stat(filepath.Join(h.home, "workspace", "made")); err == nil {
			t.Error("the file was written")
		}
	})
}

func TestAQuestionLeavesTheKeyboardToWhatRunsNext(t *testing.T) {
	t.Parallel()
	port, _ := simulatedUno(t)
	h := newHost(t, "policy.cli.ask = ['hardware_lease', 'serial_write']\n"+unoConfig, port)
	leased := h.atTerminal(t, "peripheral", "lease", "--", "sh", "-c", `echo ready; read word; echo "got $word"`)
	leased.await("[y/N]")
	leased.enter("y")
	leased.await("ready")
	leased.enter("it")
	leased.await("got it")

	monitor := h.atTerminal(t, "peripheral", "monitor")
	for _, line := range []string{"first", "second"} {
		monitor.enter(line)
		monitor.await(`"text": "` + line)
		monitor.await("[y/N]")
		monitor.enter("n")
		monitor.await("not sent")
	}
	monitor.enter("\x03")
}
