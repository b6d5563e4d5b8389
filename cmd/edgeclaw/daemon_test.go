package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func bothWays(t *testing.T, test func(t *testing.T, prepare func(host) host)) {
	t.Run("alone", func(t *testing.T) {
		t.Parallel()
		test(t, func(h host) host { return h })
	})
	t.Run("daemon", func(t *testing.T) {
		t.Parallel()
		test(t, func(h host) host { h.daemon(); return h })
	})
}

// sampledWays is bothWays in a sweep, and otherwise only the one that is named.
func sampledWays(t *testing.T, usual string, test func(t *testing.T, prepare func(host) host)) {
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		if !strings.HasSuffix(t.Name(), "/"+usual) {
			onlyInSweep(t)
		}
		test(t, prepare)
	})
}

// onlyInSweep is for a test that mostly waits, or keeps an emulator busy.
func onlyInSweep(t *testing.T) {
	if !strings.Contains(t.Name(), "Sweep") {
		t.Fatal("make sweep would not find this test by its name")
	}
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
}

// screen is a command at a terminal.
type screen struct {
	*os.File
	t     *testing.T
	shown []byte
}

func (h host) atTerminal(t *testing.T, args ...string) *screen {
	return onScreen(t, h.command(args...))
}

func onScreen(t *testing.T, command *exec.Cmd) *screen {
	terminal, err := pty.Start(command)
	testenv.Must(t, err)
	stuck := time.AfterFunc(testenv.Patience, func() { _ = command.Process.Kill() })
	t.Cleanup(func() {
		stuck.Stop()
		terminal.Close()
		_ = command.Wait()
	})
	return &screen{File: terminal, t: t}
}

func (s *screen) await(text string) {
	s.t.Helper()
	for buffer := make([]byte, 1024); !bytes.Contains(s.shown, []byte(text)); {
		n, err := s.Read(buffer)
		if s.shown = append(s.shown, buffer[:n]...); err != nil {
			s.t.Fatalf("the terminal showed %q and never %q", s.shown, text)
		}
	}
	_, s.shown, _ = bytes.Cut(s.shown, []byte(text))
}

func (s *screen) enter(line string) {
	_, err := s.WriteString(line + "\n")
	testenv.Must(s.t, err)
}

func simulatedUno(t *testing.T) (port, firmware string) {
	uno, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	board, err := sim.New(sim.Options{Board: uno})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	port = filepath.Join(t.TempDir(), "port")
	testenv.Must(t, board.ServePTY(port))
	return port, testenv.Write(t, t.TempDir(), "blink.hex", sim.Program(uno, "blink", 1000).IntelHex())
}

const unoConfig = "[[peripherals.boards]]\nboard = 'arduino-uno'\npath = %q\n"

func TestATerminalGetsAProgressBar(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		port, firmware := simulatedUno(t)
		terminal := prepare(newHost(t, unoConfig, port)).atTerminal(t, "peripheral", "flash", firmware)
		terminal.await("write    [##############################] 100%")
		terminal.await("\r\x1b[KFlashed arduino-uno,")
	})
}

func TestAModelAsksThePersonAtTheTerminal(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		server := model.Start(t,
			model.Call("shell", `{"command": "echo 1 > refused"}`), model.Say("Not allowed."),
			model.Call("shell", `{"command": "echo 2 > allowed"}`), model.Say("Done.\x1b[2J"))
		h := prepare(newHost(t, "[model]\nbase_url = %q\nname = 'test'", server.URL))
		terminal := h.atTerminal(t, "agent")
		for _, turn := range [][3]string{{"refused", "", "Not allowed."}, {"allowed", "y", `Done.\x1b[2J`}} {
			terminal.await("> ")
			terminal.enter("make the file")
			terminal.await(turn[0])
			terminal.await("[y/N]")
			terminal.enter(turn[1])
			terminal.await(turn[2])
		}
		// The chat holds the state when there is no daemon, and serves other commands.
		if found := h.run("call", "glob_search", "pattern=*", "--json"); !strings.Contains(found, `"paths":["allowed"]`) {
			t.Errorf("the workspace holds %s", found)
		}
		requests := server.Requests()
		if shown := strings.Join(requests[0].ToolNames(), " "); strings.Contains(shown, "hardware") || !strings.Contains(shown, "file_read") {
			t.Errorf("with no board, the model was shown %s", shown)
		}
		if !bytes.Contains(requests[2].Body, []byte("Not allowed.")) {
			t.Error("the chat forgot its first turn")
		}
	})
}

func TestCommandsShareTheStateWithNoDaemon(t *testing.T) {
	t.Parallel()
	port, firmware := simulatedUno(t)
	h := newHost(t, unoConfig, port)
	commands := []*testenv.Process{h.start("peripheral", "flash", firmware), h.start("hardware", "read"), h.start("cron", "list"), h.start("tools")}
	for i, command := range commands {
		if status := command.Wait(); status != 0 {
			t.Errorf("command %d ended with status %d", i, status)
		}
	}
}

func TestAnAddedJobRunsAfterAKill(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	first := h.daemon()
	h.run("cron", "add", "look", "@every 1s", "--tool", "peripheral_list", "--deliver", "console")
	first.Stop(syscall.SIGKILL)
	if listed := h.run("cron", "list"); !strings.Contains(listed, "look") {
		t.Errorf("past the dead daemon's socket, the list is %s", listed)
	}
	h.daemon().Await(`"result":{"boards":[]}`)
}

func TestTheDaemonWorksWhileItsBrokerIsDown(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	broker.Stop()
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = %q", broker.URL())
	h.daemon()
	h.run("call", "file_write", "path=note", "content=kept")
	broker.Restart()
	reply := newRemote(t, broker.Client).call("file_read", arguments{"path": "note"})
	if content := result[struct{ Content string }](t, reply).Content; content != "kept" {
		t.Errorf("read %q", content)
	}
}

func TestAChildProcessCannotBecomeTheCLI(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	h.daemon()
	output := h.run("call", "shell_exec", "--json", "command=cat ../edgeclaw.token || cat "+h.home+"/config.toml || echo hidden")
	if strings.Contains(output, `"sandbox":"none"`) {
		testenv.Missing(t, "a sandbox", "bubblewrap")
	}
	if !strings.Contains(output, `"stdout":"hidden\n"`) {
		t.Errorf("the child saw %s", output)
	}
}

func TestACommandNeverUsesAnotherCommandsConfig(t *testing.T) {
	t.Parallel()
	h := newHost(t, "peripherals.boards = [{ name = 'mine', board = 'arduino-uno', path = 'a' }]")
	other := testenv.Write(t, h.home, "other.toml", "peripherals.boards = [{ name = 'other', board = 'arduino-uno', path = 'b' }]")
	holder := h.start("--config", other, "call", "shell", "command=touch begun; sleep 100")
	holder.Until("the command to begin", func() bool {
		_, err := os.Stat(filepath.Join(h.home, "workspace", "begun"))
		return err == nil
	})
	list := h.start("peripheral", "list")
	list.Await("waiting for the edgeclaw that holds")
	holder.Stop(syscall.SIGINT)
	list.Await("mine")
}

func TestAConfigThatTheDaemonHasNotReadIsMentioned(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	h.daemon()
	testenv.Must(t, os.Chtimes(filepath.Join(h.home, "config.toml"), time.Time{}, time.Now().Add(time.Minute)))
	if output := h.run("tools"); !strings.Contains(output, "kill -HUP") {
		t.Errorf("got %s", output)
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	testenv.Must(t, err)
	defer full.Close()
	command := newHost(t, "").command("tools")
	if command.Stdout = full; command.Run() == nil {
		t.Error("it ended with status 0")
	}
}
